// The store for express-rate-limit, under that library and beside its own.

import assert from 'node:assert/strict';
import http from 'node:http';
import { describe, test } from 'node:test';

import { MemoryStore, rateLimit } from 'express-rate-limit';
import { ManualClock } from 'rillgate';
import { Store } from 'rillgate/express';

import { newStore, seeded } from '../support/scene.mjs';
import { EXPRESSES, listen } from '../support/web.mjs';

/** A clock that moves `Date` with it, which is the clock of express-rate-limit. */
function clocks(t) {
  const clock = new ManualClock();
  t.mock.method(Date, 'now', () => 1e12 + clock.now());
  return clock;
}

/** An app behind the library, with all that the library has complained of. */
async function serve(t, express, ...limits) {
  const complaints = [];
  const complain = (error) => complaints.push(error.code);
  const logger = { warn: complain, error: complain };
  const middleware = limits.map((options) => rateLimit({ logger, ...options }));
  const app = express().set('env', 'test');
  app.use(middleware, (request, response) => response.sendStatus(+(request.get('status') ?? 200)));
  return { ...(await listen(t, http.createServer(app))), complaints, middleware };
}

test('a Store answers a long run of calls as a MemoryStore does', async (t) => {
  const [clock, random] = [clocks(t), seeded(9)];
  const [ours, theirs] = [new Store({ store: 'memory', clock }), new MemoryStore()];
  for (const store of [ours, theirs]) store.init({ windowMs: 3_600_000 });
  t.after(() => theirs.shutdown());
  const calls = [
    'increment',
    'increment',
    'increment',
    'get',
    'decrement',
    'decrement',
    'resetKey',
  ];
  for (let step = 0; step < 3000; step++) {
    clock.advance(random(4) * 100_000);
    const [call, key] = [random(100) ? calls[random(calls.length)] : 'resetAll', `k${random(3)}`];
    // The library takes a hit off only in the window that counted it.
    if (call === 'decrement' && !(await theirs.get(key))) continue;
    assert.deepEqual(ours[call](key), await theirs[call](key), `step ${step}: ${call}`);
  }
});

for (const [name, express] of Object.entries(EXPRESSES)) {
  describe(name, () => {
    test('clients see the same under either store, and no validation fails', async (t) => {
      const clock = clocks(t);
      const options = { windowMs: 60_000, limit: 2, standardHeaders: 'draft-8' };
      const stores = [new Store({ store: 'memory', clock }), new MemoryStore()];
      const apps = [];
      for (const store of stores) {
        apps.push(await serve(t, express, { ...options, store, skipSuccessfulRequests: true }));
      }
      for (const [seconds, status, expected] of [
        [10, 200, 200],
        [20, 401, 401],
        [30, 401, 401],
        [69, 200, 429],
        [70, 401, 401],
      ]) {
        clock.set(seconds * 1000);
        const [ours, theirs] = await Promise.all(apps.map((app) => app.get('/', { status })));
        for (const { headers } of [ours, theirs]) delete headers.date;
        assert.deepEqual([ours, ours.status], [theirs, expected]);
      }
      const [{ getKey, resetKey }] = apps[0].middleware;
      const hits = { totalHits: 1, resetTime: new Date(1e12 + 130_000) };
      assert.deepEqual(getKey('127.0.0.1'), hits);
      resetKey('127.0.0.1');
      assert.deepEqual([getKey('127.0.0.1'), apps[0].complaints], [undefined, []]);
    });

    test('stores of one name share their counts, and two names are no double count', async (t) => {
      const store = newStore(t);
      const limit = (name, limit) => ({ limit, store: new Store({ store, name }) });
      const one = await serve(t, express, limit('a', 9), limit('b', 2));
      const other = await serve(t, express, limit('b', 2));
      assert.deepEqual(
        [await other.statuses('/'), await one.statuses('/', '/')],
        [[200], [200, 429]],
      );
      const twice = await serve(t, express, limit('c', 9), limit('c', 9));
      await twice.get();
      assert.deepEqual([one.complaints, twice.complaints], [[], ['ERR_ERL_DOUBLE_COUNT']]);
    });

    test('a store that cannot open fails each request with the reason', async (t) => {
      const app = await serve(t, express, { store: new Store({ store: newStore(t) }) });
      const { status, body } = await app.get();
      assert.deepEqual([status, app.complaints], [500, ['RILLGATE_CONFIG']]);
      assert.match(body, /ConfigError: .*name/);
    });
  });
}

test('a key need not be a string', () => {
  const store = new Store({ store: 'memory' });
  store.init({ windowMs: 3_600_000 });
  const counts = [7, undefined, 7, undefined].map((key) => store.increment(key).totalHits);
  assert.deepEqual(counts, [1, 1, 2, 2]);
});

test("a Store's bad options say what to write", () => {
  const memory = () => new Store({ store: 'memory' });
  assert.throws(() => new Store({ name: 'a' }), /store is required.*"shm:/);
  assert.throws(() => new Store({ store: 'memory', prefix: 'a' }), /prefix is not an option/);
  assert.throws(() => memory().increment('a'), /give it to express-rate-limit/);
  assert.throws(() => memory().init({ windowMs: 0 }), /from 1 ms to 10 years/);
  const remote = new Store({ store: 'redis://redis.invalid', name: 'a' });
  assert.throws(() => remote.init({ windowMs: 1000 }), /cannot be on Redis/);
});
