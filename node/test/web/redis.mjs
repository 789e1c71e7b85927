// Middleware on a Redis of the tests' own.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Semaphore, flush } from 'rillgate';

import { eventually, observe, turn } from '../support/scene.mjs';
import { silentServer, startRedis } from '../support/servers.mjs';
import { inEachFramework } from '../support/web.mjs';

const [redis, locked] = await Promise.all([startRedis(), startRedis('--requirepass', 'secret')]);

/** Runs `meanwhile` while the server is stopped. */
async function stopped(meanwhile) {
  redis.child.kill('SIGSTOP');
  try {
    return await meanwhile();
  } finally {
    redis.child.kill('SIGCONT');
  }
}

inEachFramework((rateLimit, serve) => {
  test('two hosts share a limit on Redis, with its headers and its refunds', async (t) => {
    const { name } = redis.place();
    const open = () => serve(t, rateLimit('2/hour', { store: redis.url(), name, countOnly: 401 }));
    const [one, other] = [await open(), await open()];
    assert.match((await one.get()).headers.ratelimit, /^"2\/hour";r=1;t=\d+$/);
    await flush();
    assert.deepEqual(await other.statuses({ status: 401 }), [401]);
    assert.deepEqual(await one.statuses({ status: 401 }, {}), [401, 429]);
  });

  test('other requests are served while one waits for Redis', async (t) => {
    const app = await serve(t, rateLimit('1/hour', { ...redis.place(), exempt: '/health' }));
    let arrived = 0;
    app.server.on('request', () => arrived++);
    const { waiting } = await stopped(async () => {
      const waiting = app.get();
      const seen = observe(waiting);
      await eventually(() => arrived === 1);
      assert.deepEqual([await app.statuses('/health'), seen.state], [[200], 'waiting']);
      return { waiting };
    });
    assert.deepEqual([(await waiting).status, (await app.get()).status], [200, 429]);
  });

  test('a permit on Redis comes back if its client went during the decision', async (t) => {
    const semaphore = new Semaphore(1, redis.place());
    let [socket, served] = [undefined, 0];
    const handle = () => (served++ === 0 ? new Promise(() => {}) : 200);
    const app = await serve(t, rateLimit(semaphore), { handle });
    app.server.on('request', (request) => (socket = request.socket));
    await stopped(async () => {
      const { request } = app.begin();
      await eventually(() => socket);
      request.destroy();
      await eventually(() => socket.closed);
      await turn();
    });
    await eventually(() => served === 1);
    await flush();
    assert.deepEqual(await app.statuses('/'), [200]);
  });

  for (const [onStoreError, expected] of [
    ['deny', [503, 503]],
    ['allow', [200, 200]],
    ['local', [200, 429]],
    ['raise', [500, 500]],
  ]) {
    test(`an outage under ${onStoreError} is ${expected.join(', then ')}`, async (t) => {
      const store = await silentServer(t, '20ms');
      const app = await serve(t, rateLimit('1/hour', { store, name: 'a', onStoreError }));
      assert.deepEqual(await app.statuses('/', '/'), expected);
    });
  }

  test('a wrong password goes to the framework as an error', async (t) => {
    const app = await serve(t, rateLimit('1/hour', { store: locked.url(':wrong@'), name: 'a' }));
    const { status, body } = await app.get();
    assert.deepEqual([status, body.split(':')[0]], [500, 'StoreUnavailable']);
  });
});
