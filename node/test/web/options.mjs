// What a client is told, and the other options.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { CircuitBreaker, ConfigError, Limiter, Semaphore } from 'rillgate';

import { eventually, newStore, times } from '../support/scene.mjs';
import { inEachFramework, still } from '../support/web.mjs';

/** The headers that a limit has added. */
const told = ({ headers }) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /ratelimit|retry/.test(name)));

const FIXED = { algorithm: 'fixed_window' };

inEachFramework((rateLimit, serve) => {
  const limit = (rate, options) => rateLimit(rate, { ...still(), ...options });

  test("every response has the IETF's headers, and a refusal is a plain 429", async (t) => {
    const middleware = limit('1/minute', FIXED);
    const app = await serve(t, middleware);
    const [first, second] = [await app.get(), await app.get()];
    const headers = { ratelimit: '"1/minute";r=0;t=60', 'ratelimit-policy': '"1/minute";q=1;w=60' };
    assert.deepEqual([first.status, first.body, told(first)], [200, 'served', headers]);
    assert.deepEqual(
      [second.status, second.body, second.headers['content-type'], told(second)],
      [429, 'Too Many Requests', 'text/plain; charset=utf-8', { ...headers, 'retry-after': '60' }],
    );
    assert.deepEqual([middleware.refused, middleware.limiter.rate], [1, '1/minute']);
  });

  test('Retry-After is rounded up, and is never 0', async (t) => {
    const { clock } = still();
    const app = await serve(t, limit('1/2s', { burst: 1, clock }));
    const waits = [];
    for (const time of [0, 300, 1900, 2000]) {
      clock.set(time);
      waits.push((await app.get()).headers['retry-after']);
    }
    assert.deepEqual(waits, [undefined, '2', '1', undefined]);
  });

  test('the other styles of headers', async (t) => {
    const first = async (headers) => {
      const app = await serve(t, limit('5/s', { burst: 10, cost: 2, headers }));
      return told(await app.get());
    };
    assert.deepEqual(await first('none'), {});
    assert.deepEqual(await first('spring'), {
      'x-ratelimit-remaining': '8',
      'x-ratelimit-replenish-rate': '5',
      'x-ratelimit-burst-capacity': '10',
      'x-ratelimit-requested-tokens': '2',
    });
    const earliest = Date.now() / 1000;
    const { 'x-ratelimit-reset': reset, ...others } = await first('x-ratelimit');
    assert.deepEqual(others, { 'x-ratelimit-limit': '10', 'x-ratelimit-remaining': '8' });
    assert.ok(reset >= earliest + 0.4 && reset <= Date.now() / 1000 + 1.5, reset);
  });

  test('two limiters on one route both apply, and both appear in the headers', async (t) => {
    const routes = { '/a': [limit('1/minute', { ...FIXED, label: 'own' })] };
    const app = await serve(t, limit('3/hour', FIXED), { routes });
    assert.deepEqual(told(await app.get('/a')), {
      ratelimit: '"3/hour";r=2;t=3600, "own";r=0;t=60',
      'ratelimit-policy': '"3/hour";q=3;w=3600, "own";q=1;w=60',
    });
    assert.deepEqual(await app.statuses('/a', '/b', '/b'), [429, 200, 429]);
  });

  test('of two limiters with X-RateLimit headers, the tighter is told in either order', async (t) => {
    for (const rates of [
      ['2/hour', '9/hour'],
      ['9/hour', '2/hour'],
    ]) {
      const limits = rates.map((rate) => limit(rate, { headers: 'x-ratelimit' }));
      const { headers } = await (await serve(t, limits)).get();
      assert.equal(
        `${headers['x-ratelimit-remaining']} of ${headers['x-ratelimit-limit']}`,
        '1 of 2',
      );
    }
  });

  test('a function gives the cost, and one that can never fit has no Retry-After', async (t) => {
    const app = await serve(t, limit('5/minute', { cost: async ({ query }) => Number(query.n) }));
    const { status, headers } = await app.get('/?n=6');
    assert.deepEqual([status, headers['retry-after']], [429, undefined]);
    const statuses = await app.statuses('/?n=3', '/?n=3', '/?n=2', '/?n=1', '/?n=-1', '/?n=x');
    assert.deepEqual(statuses, [200, 429, 200, 429, 500, 500]);
  });

  test('each tier has its limit, on the same store, and an unknown tier has the first', async (t) => {
    const store = newStore(t);
    const tiers = { pro: '2/hour', staff: new Limiter('3/hour') };
    const tier = ({ headers }) => headers.plan;
    const app = await serve(t, rateLimit('1/hour', { store, name: 'api', tiers, tier }));
    const plans = (plan, count) => app.statuses(...times(count, () => ({ plan })));
    assert.deepEqual(await app.statuses({}, { plan: 'constructor' }), [200, 429]);
    assert.deepEqual(await plans('staff', 4), [200, 200, 200, 429]);
    assert.ok(new Limiter('2/hour', { store, name: 'api:pro' }).tryAcquire('127.0.0.1'));
    assert.deepEqual(await plans('pro', 2), [200, 429]);
  });

  test('exempt paths and networks are neither limited nor told', async (t) => {
    const exempt = ['/health', '/static/*', '192.0.2.0/24'];
    const app = await serve(t, limit('1/minute', { exempt }));
    const free = ['/health?a', '/static/a/b', { peer: '192.0.2.9' }];
    const others = ['/health/a', '/static/%2e%2e/a', '/a?/health', { peer: '192.0.3.1' }];
    assert.deepEqual(
      await app.statuses(...free, '/', ...free),
      times(7, () => 200),
    );
    assert.deepEqual(await app.statuses(...others), [429, 429, 429, 200]);
    assert.deepEqual(told(await app.get('/health')), {});
  });

  test("an exempt request meets none of the program's other functions", async (t) => {
    for (const exempt of ['/health', async ({ url }) => url === '/health']) {
      const key = ({ headers }) => headers.user.trim();
      const app = await serve(t, limit('1/minute', { exempt, key }));
      const statuses = await app.statuses('/health', { user: 'a' }, { user: 'a' }, '/health', '/');
      assert.deepEqual(statuses, [200, 200, 429, 200, 500]);
    }
  });

  test('countOnly refunds every other status', async (t) => {
    const app = await serve(t, limit('3/minute', { countOnly: [401, '5xx'] }));
    const wanted = [200, 302, 403, 401, 200, 500, 503, 200];
    const statuses = await app.statuses(...wanted.map((status) => ({ status })));
    assert.deepEqual(statuses, wanted.with(-1, 429));
  });

  test('of 100 wrong guesses in parallel, five are checked', async (t) => {
    const logins = limit('5/minute', { countOnly: 401 });
    let checked = 0;
    const handle = async () => {
      checked++;
      await eventually(() => checked + logins.refused === 100);
      return 401;
    };
    const app = await serve(t, logins, { handle });
    await Promise.all(times(100, () => app.get()));
    assert.deepEqual([checked, logins.refused, (await app.get()).status], [5, 95, 429]);
  });

  test("onRefusal sends the response, which has the limit's status and headers", async (t) => {
    const onRefusal = async ({ url }, response, over) => response.send({ url, ...over });
    const app = await serve(t, limit('1/minute', { ...FIXED, onRefusal }));
    await app.get();
    const { status, headers, body } = await app.get('/a');
    assert.deepEqual(
      [status, headers['retry-after'], headers['content-type'], JSON.parse(body)],
      [
        429,
        '60',
        'application/json; charset=utf-8',
        { url: '/a', status: 429, retryAfterMs: 60_000 },
      ],
    );
  });

  for (const [dryRun, status] of [
    [false, 429],
    [true, undefined],
  ]) {
    test(`onLimit hears of each request over the limit, with dryRun ${dryRun}`, async (t) => {
      const heard = [];
      const onLimit = ({ url }, over) => heard.push([url, over]);
      const middleware = limit('1/minute', { ...FIXED, dryRun, onLimit });
      const app = await serve(t, middleware);
      const [, last] = [await app.get('/a'), await app.get('/b')];
      assert.deepEqual([last.status, 'ratelimit' in last.headers], [status ?? 200, !dryRun]);
      assert.deepEqual(
        [heard, middleware.refused],
        [[['/b', { status, retryAfterMs: 60_000 }]], 1],
      );
    });
  }

  test('whatever a function throws goes to the framework, and lets nothing through', async (t) => {
    for (const thrown of [new Error('broken'), undefined, 'route']) {
      const fail = () => {
        throw thrown;
      };
      for (const name of ['key', 'cost', 'exempt', 'onLimit', 'onRefusal']) {
        const app = await serve(t, limit('1/minute', { cost: 2, [name]: fail }));
        const { status, body } = await app.get();
        assert.deepEqual([status, body], [500, `Error: ${thrown?.message ?? thrown}`], name);
      }
    }
  });

  test('a key that is no string is an error', async (t) => {
    const app = await serve(t, limit('9/minute', { key: ({ query }) => query.user }));
    assert.match((await app.get('/?user=a&user=b')).body, /^TypeError: a key must be a string/);
  });

  test('bad options say what to write', () => {
    const tier = () => 'a';
    assert.throws(() => rateLimit('1/s'), /store is required.*"shm:.*"redis:.*"memory"/);
    for (const [options, kind, message] of [
      [{ store: undefined }, ConfigError, /store is required/],
      [{ store: 'shm://test-node-unopened' }, ConfigError, /name/],
      [{ windowMs: 1 }, TypeError, /windowMs is not an option/],
      [{ key: 'cookie' }, ConfigError, /key has "cookie"/],
      [{ key: [] }, ConfigError, /key has ""/],
      [{ key: [tier] }, TypeError, /key must be a string or a list/],
      [{ trustedProxies: true }, TypeError, /trustedProxies must be/],
      [{ trustedProxies: -1 }, ConfigError, /trustedProxies must be a whole number/],
      [{ trustedProxies: '*' }, ConfigError, /trustedProxies has "\*"/],
      [{ forwardedHeader: 'a b' }, ConfigError, /forwardedHeader has "a b"/],
      [{ ipv6Prefix: 312 }, ConfigError, /ipv6Prefix is out of range/],
      [{ cost: 1.5 }, ConfigError, /cost must be a whole number/],
      [{ tier }, ConfigError, /tiers and tier go together/],
      [{ tiers: { a: '1/s' } }, ConfigError, /tiers and tier go together/],
      [{ tier, tiers: new Map() }, TypeError, /tiers must be a plain object/],
      [{ tier, tiers: { a: 5 } }, TypeError, /a tier must be/],
      [{ exempt: 'health' }, ConfigError, /exempt has "health"/],
      [{ countOnly: 99 }, ConfigError, /countOnly has "99"/],
      [{ countOnly: [] }, ConfigError, /countOnly is empty/],
      [{ headers: 'draft-7' }, ConfigError, /headers is "draft-7"/],
      [{ onLimit: 'log' }, TypeError, /onLimit must be a function/],
      [{ dryRun: 'no' }, TypeError, /dryRun must be a boolean/],
    ]) {
      assert.throws(() => limit('1/s', options), { name: kind.name, message });
    }
    for (const [subject, options, message] of [
      [{ limit: 5 }, {}, /a limit must be a rate's text/],
      [new Limiter('1/s'), { store: 'memory' }, /store is not an option/],
      [new Limiter('1/s'), { tier, tiers: { a: '2/s' } }, /"a" has no store/],
      [new Semaphore(1), { countOnly: 401 }, /countOnly are for a rate limit/],
      [new CircuitBreaker({ timeoutMs: 5 }), {}, /cannot apply a breaker's timeoutMs/],
    ]) {
      assert.throws(() => rateLimit(subject, options), { message });
    }
  });
});
