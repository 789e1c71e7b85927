// A Redis that does not answer, or does not let us in.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';

import {
  Budget,
  CircuitBreaker,
  Limiter,
  Semaphore,
  StoreUnavailable,
  decideAllAsync,
  flush,
  removeStore,
} from 'rillgate';

import { eventually, observe, times } from './support/scene.mjs';
import { silentServer, startRedis } from './support/servers.mjs';

/** One of each kind, and a try of each. */
function everything(options) {
  const [limiter, semaphore] = [new Limiter('5/minute', options), new Semaphore(5, options)];
  const [budget, breaker] = [new Budget({ a: '5/minute' }, options), new CircuitBreaker(options)];
  const all = [limiter, semaphore, budget, breaker];
  const tryAll = () => all.map((it) => it.tryAcquireAsync(it === budget ? { a: 1 } : undefined));
  return { limiter, semaphore, budget, breaker, all, tryAll };
}

test('the event loop goes on while the server is stopped, and so does every local call', async () => {
  const redis = await startRedis();
  const { limiter, semaphore, budget, breaker, tryAll } = everything(redis.place());
  const [decision, [, permit, grant, attempt]] = [
    await limiter.decideAsync(),
    await Promise.all(tryAll()),
  ];
  redis.child.kill('SIGSTOP');
  const calls = [
    ...tryAll(),
    ...[limiter.acquire(), limiter.setRateAsync('5/minute'), decideAllAsync(limiter)],
    ...[semaphore.acquire(), budget.acquire({ a: 1 }), breaker.call(() => 1), flush()],
  ];
  const seen = calls.map((call) => observe(call));
  decision.refund();
  permit.release();
  grant.settle({ a: 0 });
  attempt.succeed();
  assert.deepEqual([limiter.rate, semaphore.capacity, budget.waiters], ['5/minute', 5, 0]);
  await setTimeout(20);
  // A call that had blocked would have done so until the timeout, and left an error.
  assert.deepEqual(
    [...new Set(seen.map((it) => it.state)), limiter.stats().storeDown],
    ['waiting', false],
  );
  redis.child.kill('SIGCONT');
  await Promise.all(calls);
});

for (const [onStoreError, expected] of [
  [undefined, [5, 5, 5, 10]],
  ['allow', [10, 10, 10, 10]],
  ['deny', [0, 0, 0, 0]],
]) {
  test(`ten tries in an outage admit ${expected} under ${onStoreError ?? 'the default'}`, async (t) => {
    const store = await silentServer(t, '30ms');
    const { limiter, all, tryAll } = everything({ store, name: 'a', onStoreError });
    const rounds = [];
    while (rounds.length < 10) rounds.push(await Promise.all(tryAll()));
    assert.deepEqual(
      times(4, (kind) => rounds.filter((it) => it[kind]).length),
      expected,
    );
    assert.deepEqual(
      [(await limiter.decideAsync()).degraded, limiter.stats().storeDown],
      [true, true],
    );
    for (const it of all) assert.match(it.storeError, /127\.0\.0\.1:\d+: no answer within 30ms/);
    await assert.rejects(limiter.clearAsync(), StoreUnavailable);
  });
}

test('every call rejects in an outage under raise', async (t) => {
  const options = { store: await silentServer(t, '30ms'), name: 'a', onStoreError: 'raise' };
  const { limiter, semaphore, budget, breaker, tryAll } = everything(options);
  const calls = [
    ...tryAll(),
    ...[limiter.acquire(), limiter.decideAsync(), decideAllAsync(limiter), limiter.resetAsync()],
    ...[semaphore.acquire(), semaphore.availableAsync(), semaphore.resizeAsync(1)],
    ...[budget.acquire({ a: 1 }), budget.remainingAsync(), budget.setRateAsync('a', '1/s')],
    ...[breaker.call(assert.fail), breaker.stateAsync(), breaker.forceOpenAsync()],
    new CircuitBreaker({ ...options, fallback: () => 'cached' }).call(assert.fail),
  ];
  await Promise.all(calls.map((call) => assert.rejects(call, StoreUnavailable)));
});

test('a limiter goes back to the server when that answers again', async () => {
  const { child, port } = await startRedis();
  const limiter = new Limiter('5/day', {
    store: `redis://127.0.0.1:${port}?timeout=200ms`,
    name: 'a',
  });
  child.kill('SIGSTOP');
  assert.equal((await limiter.decideAsync()).degraded, true);
  child.kill('SIGCONT');
  await eventually(async () => !(await limiter.peekAsync()).degraded);
  assert.deepEqual([limiter.storeError, limiter.stats().storeDown], [undefined, false]);
});

test('a wrong password is an error under allow too, and no password is ever shown', async () => {
  const redis = await startRedis('--requirepass', 'secret-right');
  const [right, wrong] = ['right', 'wrong'].map((it) =>
    everything({ store: redis.url(`:secret-${it}@`), name: 'a', onStoreError: 'allow' }),
  );
  const errors = (await Promise.allSettled(wrong.tryAll())).map((it) => it.reason);
  assert.ok(errors.every((error) => error instanceof StoreUnavailable));
  const results = [await right.limiter.decideAsync(), ...(await Promise.all(right.tryAll()))];
  assert.deepEqual([results.every(Boolean), results[0].degraded], [true, false]);

  const store = redis.url(':secret-right@');
  for (const mistake of [
    () => new Limiter('1/s', { store }),
    () => new Limiter('6/minute', { store: `${store}&colour=red`, name: 'a' }),
    () => new Limiter('1/s', { store: store.replace('redis', 'reddis'), name: 'a' }),
    () => new Limiter('1/s', { store: store.replace('//', '/'), name: 'a' }),
    () => [1, 2].map((capacity) => new Semaphore(capacity, { store, name: 'b' })),
    () => removeStore(store),
  ]) {
    assert.throws(mistake, (error) => errors.push(error) > 0);
  }
  const all = [...errors, ...results, ...right.all, ...wrong.all];
  assert.doesNotMatch(
    inspect(all, { showHidden: true, getters: true, depth: 5 }),
    /secret-(right|wrong)/,
  );
});
