// The calls that end in `Async` give the same answers on every store.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import {
  Budget,
  CircuitBreaker,
  ConfigError,
  Limiter,
  ManualClock,
  Semaphore,
  decideAllAsync,
} from 'rillgate';

import { newStore } from './support/scene.mjs';
import { startRedis } from './support/servers.mjs';

const redis = await startRedis();

const PLACES = {
  'in memory': () => ({}),
  'in shared memory': (t) => ({ store: newStore(t), name: 'a' }),
  'on Redis': redis.place,
};

for (const [where, place] of Object.entries(PLACES)) {
  const setup = (t) => ({ ...place(t), clock: new ManualClock() });

  test(`a limiter's twins decide, correct and steer ${where}`, async (t) => {
    const limiter = new Limiter('10/s', { ...setup(t), burst: 10 });
    const left = async (key = 'a') => (await limiter.peekAsync(key)).remaining;
    assert.equal(await limiter.tryAcquireAsync('a', 3), true);
    assert.equal(await limiter.tryAcquireAsync('a', 8), false);

    const decision = await limiter.decideAsync('a', 5);
    assert.deepEqual([decision.allowed, decision.remaining, decision.degraded], [true, 2, false]);
    await decision.settleAsync(1);
    await (await limiter.decideAsync('a', 2)).refundAsync();
    assert.deepEqual([await left(), await left('b')], [6, 10]);

    await limiter.chargeAsync('a', 8);
    assert.equal((await limiter.reserveAsync('a', { maxWaitMs: 299 })).allowed, false);
    assert.equal((await limiter.reserveAsync('a', { cost: 2 })).waitMs, 400);
    assert.equal(await limiter.resetAsync('a'), undefined);
    assert.equal(await left(), 10);

    await limiter.pauseAsync('a', 700);
    assert.equal((await limiter.decideAsync('a')).retryAfterMs, 700);
    await limiter.clearAsync();
    await limiter.setRateAsync('20/s', { burst: 4 });
    assert.deepEqual([await left(), limiter.rate], [4, '20/second']);
    assert.deepEqual([limiter.storeError, limiter.stats().storeDown], [undefined, false]);
  });

  test(`calls are charged together or not at all ${where}`, async (t) => {
    const [users, hosts] = [new Limiter('5/day', setup(t)), new Limiter('2/day')];
    const call = users.key('a').cost(2);
    assert.equal((await decideAllAsync(call, hosts.cost(3))).allowed, false);
    const { allowed, limits } = await decideAllAsync(call, hosts);
    assert.deepEqual([allowed, ...limits.map((it) => it.remaining)], [true, 3, 1]);
    assert.equal(await call.tryAcquireAsync(), true);
    assert.equal((await call.decideAsync()).allowed, false);
    assert.equal((await call.cost(1).peekAsync()).remaining, 1);
  });

  test(`a semaphore's twins lend, count and resize ${where}`, async (t) => {
    const semaphore = new Semaphore(3, setup(t));
    const permit = await semaphore.tryAcquireAsync('a', 2);
    assert.equal(await semaphore.tryAcquireAsync('a', 2), null);
    await semaphore.resizeAsync(7);
    assert.deepEqual([await semaphore.availableAsync('a'), semaphore.capacity], [5, 7]);
    permit.release();
    assert.deepEqual([await semaphore.availableAsync('a'), semaphore.storeError], [7, undefined]);
  });

  test(`a budget's twins grant, correct and steer ${where}`, async (t) => {
    const budget = new Budget({ a: '9/day', b: '100/day' }, { ...setup(t), concurrency: 1 });
    const grant = await budget.tryAcquireAsync({ a: 1, b: 60 }, 'k');
    assert.equal(await budget.tryAcquireAsync({ a: 1, b: 1 }, 'k'), null);
    await assert.rejects(grant.settleAsync({ c: 1 }), ConfigError);
    assert.equal(await budget.inFlightAsync('k'), 1);
    await grant.settleAsync({ b: 25 });
    await (await budget.tryAcquireAsync({ a: 2, b: 2 }, 'k')).refundAsync();
    await budget.setRateAsync('a', '20/day');
    assert.deepEqual(await budget.remainingAsync('k'), { a: 19, b: 75 });
    await budget.pauseAsync('k', 1000);
    assert.equal(await budget.tryAcquireAsync({ a: 1, b: 1 }, 'k'), null);
    assert.deepEqual([await budget.inFlightAsync('k'), budget.storeError], [0, undefined]);
  });

  test(`a breaker's twins admit and force, and are heard ${where}`, async (t) => {
    const [heard, key] = [[], 'é\ud800😀'];
    const onChange = (change) => heard.push(change);
    const breaker = new CircuitBreaker({ ...setup(t), consecutiveFailures: 1, onChange });
    const circuit = breaker.key(key);
    (await breaker.tryAcquireAsync(key)).fail();
    assert.deepEqual([await circuit.stateAsync(), await breaker.stateAsync()], ['open', 'closed']);
    assert.equal(await circuit.tryAcquireAsync(), null);
    await circuit.forceClosedAsync();
    (await circuit.tryAcquireAsync()).fail();
    await breaker.forceOpenAsync();
    await breaker.resetAsync();
    assert.deepEqual(heard, [
      { key, from: 'closed', to: 'open' },
      { key, from: 'open', to: 'closed' },
      { key: undefined, from: 'closed', to: 'open' },
      { key: undefined, from: 'open', to: 'closed' },
    ]);
    assert.equal(breaker.storeError, undefined);
  });

  test(`a twin rejects a mistake, and never throws it ${where}`, async (t) => {
    const [limiter, semaphore] = [new Limiter('5/day', setup(t)), new Semaphore(1, setup(t))];
    const [budget, breaker] = [new Budget({ a: '5/day' }, setup(t)), new CircuitBreaker(setup(t))];
    const mistakes = [
      [() => limiter.tryAcquireAsync(5), TypeError],
      [() => limiter.decideAsync('a', -1), RangeError],
      [() => limiter.acquire('a', { cost: 0.5 }), RangeError],
      [() => limiter.reserveAsync('a'), ConfigError],
      [() => limiter.pauseAsync('a'), TypeError],
      [() => limiter.setRateAsync('often'), ConfigError],
      [() => decideAllAsync(limiter, 'a'), TypeError],
      [() => semaphore.acquire(5), TypeError],
      [() => semaphore.resizeAsync(-1), ConfigError],
      [() => budget.tryAcquireAsync({ b: 1 }), ConfigError],
      [() => budget.remainingAsync(5), TypeError],
      [() => breaker.tryAcquireAsync(5), TypeError],
    ];
    for (const [call, error] of mistakes) await assert.rejects(call(), error, `${call}`);
    assert.equal((await limiter.peekAsync('a')).remaining, 5);
  });
}
