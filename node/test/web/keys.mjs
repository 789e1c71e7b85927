// Who a request is from, and which limit it meets.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { join } from 'node:path';
import { test } from 'node:test';

import { ClientResolver } from 'rillgate';

import { newFolder } from '../support/programs.mjs';
import { eventually } from '../support/scene.mjs';
import { inEachFramework, still, warnings } from '../support/web.mjs';

const from = (...peers) => peers.map((peer) => ({ peer }));
const via = (...values) => values.map((value) => ({ 'x-forwarded-for': value }));

inEachFramework((rateLimit, serve) => {
  const one = (options) => rateLimit('1/minute', { ...still(), ...options });

  /** Declares that under a limit of one, each of some requests gets its status. */
  const check = (name, options, requests, expected) =>
    test(name, async (t) => {
      const app = await serve(t, one(options));
      assert.deepEqual(await app.statuses(...requests), expected);
    });

  check(
    'an untrusted peer is one client, whatever it forwards',
    {},
    via('192.0.2.1', '192.0.2.2', '192.0.2.3'),
    [200, 429, 429],
  );
  check(
    'behind trusted proxies the client is the rightmost untrusted entry, without its port',
    { trustedProxies: ['loopback', '10.0.0.0/8'] },
    via(
      '203.0.113.1, 192.0.2.1:4711, 10.0.0.1',
      '203.0.113.2, 192.0.2.1:4712',
      ['203.0.113.3', '192.0.2.1', '10.0.0.2'],
      '192.0.2.1, 192.0.2.2',
    ),
    [200, 429, 429, 200],
  );
  check(
    'a number of proxies are trusted whatever their addresses',
    { trustedProxies: 2 },
    via('192.0.2.1, 203.0.113.1', '192.0.2.9, 192.0.2.1, 203.0.113.2', '192.0.2.2, 203.0.113.1'),
    [200, 429, 200],
  );
  check(
    'only the forwarded header that is named is read',
    { trustedProxies: 'loopback', forwardedHeader: 'Forwarded' },
    [
      { forwarded: 'for=192.0.2.1' },
      { forwarded: 'for="192.0.2.1:80";proto=https', 'x-forwarded-for': '192.0.2.2' },
      { forwarded: 'for="[2001:db8::1]:80"' },
    ],
    [200, 429, 200],
  );
  check(
    'an IPv4 address is one client however it is mapped',
    {},
    from('::ffff:192.0.2.1', '::ffff:c000:201', '192.0.2.1', '::ffff:192.0.2.2'),
    [200, 429, 429, 200],
  );
  const sixes = from('2001:db8:0:100::1', '2001:db8:0:1ff::2', '2001:db8:0:200::1');
  check('the addresses of a /56 are one client', {}, sixes, [200, 429, 200]);
  check('ipv6Prefix changes that', { ipv6Prefix: 64 }, sixes, [200, 200, 200]);

  const junk = ['x'.repeat(15_000), ','.repeat(15_000), '"', '[', '\xff\xfe', '192.0.2.256', ''];
  check(
    "oversized and malformed entries that a client wrote do not change the proxy's word",
    { trustedProxies: 'loopback' },
    via('192.0.2.1', ...junk.map((it) => `${it}, 192.0.2.1`)),
    [200, ...junk.map(() => 429)],
  );
  check(
    'a forwarded header with no address leaves the proxy as the client',
    { trustedProxies: 'loopback' },
    [{}, ...via(...junk)],
    [200, ...junk.map(() => 429)],
  );

  const keys = (...values) => values.map((value) => ({ 'x-api-key': value }));
  const long = 'k'.repeat(15_000);
  check(
    "a header's key is all of its value, and lines that differ are no value",
    { key: 'header:X-Api-Key' },
    keys(
      'a',
      'b',
      ['a', 'a'],
      ['a', 'c'],
      ['b', 'd'],
      'a, c',
      `${long}1`,
      `${long}2`,
      `${long}1`,
      '\xe9',
      '\xe8',
      '\xe9',
    ),
    [200, 200, 429, 200, 429, 200, 200, 200, 429, 200, 200, 429],
  );
  check(
    'a request without its header goes by its address, which no value can imitate',
    { key: 'header:X-Api-Key' },
    [...keys('127.0.0.1', '\xff127.0.0.1'), {}, ...keys(''), ...from('192.0.2.1')],
    [200, 200, 200, 429, 200],
  );
  check(
    'a parameter is decoded, and is missing if it is given twice',
    { key: 'query:user' },
    ['/?user=a', '/x?b=1&user=%61', '/?user=a#b', '/?user=b', '/', '/?user=c&user=d'],
    [200, 429, 429, 200, 200, 429],
  );
  check(
    'a path is one key however it is sent',
    { key: 'path' },
    ['/a', '/%61?b', '/a#b', 'http://example.com/a', '/b'],
    [200, 429, 429, 429, 200],
  );
  check(
    'a list is a combination',
    { key: ['address', 'path', 'header:x-api-key', 'query:user'] },
    [
      ['/?user=c', { 'x-api-key': 'ab' }],
      ['/?user=bc', { 'x-api-key': 'a' }],
      ['/?user=c', { 'x-api-key': 'ab', peer: '192.0.2.1' }],
      ['/x?user=c', { 'x-api-key': 'ab' }],
      ['/?user=c&other=1', { 'x-api-key': 'ab' }],
    ],
    [200, 200, 200, 200, 429],
  );
  for (const [kind, key] of [
    ['a function', (request) => request.query.user],
    ['an async function', async (request) => request.query.user ?? null],
  ]) {
    check(
      `${kind} gives the key, and with none the address does`,
      { key },
      ['/?user=a%0Ab', '/?user=a%0Ac', '/?user=a%0Ab', '/', '/?user=', { peer: '192.0.2.1' }],
      [200, 200, 429, 200, 429, 200],
    );
  }

  test('a header that the app has rewritten is read as the app has it', async (t) => {
    const before = async ({ headers, query }) => void (headers.user = `a,\n${query.user}`);
    const app = await serve(t, one({ key: ['header:user', 'path'] }), { before });
    const requests = [['/?user=b', { user: 'c' }], ['/?user=b', { user: 'd' }], '/?user=c'];
    assert.deepEqual(await app.statuses(...requests), [200, 429, 200]);
  });

  test('a route is one limit for all its paths, and its pattern is the key', async (t) => {
    const limit = one({ key: 'route' });
    const app = await serve(t, [], { routes: { '/users/:id': [limit], '/posts/:id': [limit] } });
    assert.deepEqual(await app.statuses('/users/1', '/users/2', '/posts/1'), [200, 429, 200]);
    limit.limiter.reset('/users/:id');
    assert.deepEqual(await app.statuses('/users/3', '/posts/2'), [200, 429]);
  });

  test("the framework's trust in proxies is not followed, and is warned of once", async (t) => {
    const heard = warnings(t);
    const app = await serve(t, one(), { trustProxy: true });
    assert.deepEqual(await app.statuses(...via('192.0.2.1', '192.0.2.2')), [200, 429]);
    assert.deepEqual(heard(), ['RILLGATE_TRUSTED_PROXIES']);
  });

  test('there is no warning with trustedProxies, or if the framework trusts none', async (t) => {
    const heard = warnings(t);
    await (await serve(t, one({ trustedProxies: [] }), { trustProxy: true })).get();
    await (await serve(t, one())).get();
    assert.deepEqual(heard(), []);
  });

  test('on a Unix socket all clients are one, with a warning, unless it is trusted', async (t) => {
    const [heard, folder] = [warnings(t), await newFolder(t)];
    const requests = via('192.0.2.1', '192.0.2.2', '192.0.2.1');
    const trusting = await serve(t, one({ trustedProxies: 'unix' }), { socket: join(folder, 'a') });
    assert.deepEqual([await trusting.statuses(...requests), heard()], [[200, 200, 429], []]);
    const app = await serve(t, one(), { socket: join(folder, 'b') });
    assert.deepEqual(await app.statuses(...requests), [200, 429, 429]);
    assert.deepEqual(heard(), ['RILLGATE_NO_ADDRESS']);
  });

  test('a client that leaves before its address is read does not reach the app', async (t) => {
    let [hasArrived, hasLeft, served] = [false, false, 0];
    const before = async ({ socket }) => {
      hasArrived = true;
      await once(socket, 'close');
      setImmediate(() => (hasLeft = true));
    };
    const handle = () => 200 + served++;
    const app = await serve(t, one({ trustedProxies: 'unix' }), { before, handle });
    const { request } = app.begin('/', ...via('192.0.2.1'));
    await eventually(() => hasArrived);
    request.destroy();
    await eventually(() => hasLeft);
    assert.equal(served, 0);
  });
});

test('a ClientResolver works by itself', () => {
  const resolve = (options, remoteAddress, headers = {}) =>
    new ClientResolver(options).resolve({ socket: { remoteAddress }, headers });
  const [headers] = via('203.0.113.9, 192.0.2.1:4711');
  assert.equal(resolve(undefined, '::ffff:10.1.2.3', headers), '10.1.2.3');
  assert.equal(resolve({ trustedProxies: 'private' }, '10.1.2.3', headers), '192.0.2.1');
  assert.equal(resolve({ trustedProxies: 2 }, '10.1.2.3', headers), '203.0.113.9');
  assert.equal(resolve({}, '2001:db8:0:1ff::1'), '2001:db8:0:100::/56');
  assert.equal(resolve({ ipv6Prefix: 32 }, '2001:db8:0:1ff::1'), '2001:db8::/32');
  assert.equal(resolve({}, undefined, headers), undefined);
  const cloud = { trustedProxies: 'unix', forwardedHeader: 'CF-Connecting-IP' };
  assert.equal(resolve(cloud, undefined, { 'cf-connecting-ip': '192.0.2.7' }), '192.0.2.7');
  // A connection that has been reset has lost its peer, but is no Unix socket.
  const reset = { socket: { localAddress: '127.0.0.1' }, headers };
  assert.equal(new ClientResolver({ trustedProxies: 'unix' }).resolve(reset), undefined);
});
