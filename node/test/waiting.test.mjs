import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';

import { CostTooLarge, Limiter, RateLimited, Semaphore } from 'rillgate';

import { manual, observe, pass, times, turn } from './support/scene.mjs';

const DAY = 864e5;

test('a waiter sleeps only for what the bucket lacks, and not a nanosecond less', async () => {
  const { limiter, clock } = manual('1/s', { burst: 3 });
  limiter.tryAcquire();
  const waiter = observe(limiter.acquire(undefined, { cost: 3 }));
  await pass(clock, 985);
  await pass(clock, 14.999999);
  assert.equal(waiter.state, 'waiting');
  await pass(clock, 0.000001);
  assert.deepEqual([waiter.value.allowed, waiter.value.waitMs], [true, 1000]);
});

test('small costs do not overtake a large one', async () => {
  const { limiter, clock } = manual('10/s', { burst: 10 });
  limiter.tryAcquire('a', 10);
  const waiters = [observe(limiter.acquire('a', { cost: 10 }), clock)];
  for (let arrival = 0; arrival < 3; arrival++) {
    await pass(clock, 100);
    assert.equal(limiter.tryAcquire('a'), false);
    waiters.push(observe(limiter.acquire('a'), clock));
  }
  await pass(clock, 1000, 100);
  assert.deepEqual(
    waiters.map((it) => it.at),
    [1000, 1100, 1200, 1300],
  );
});

test('ten thousand waiters go one at a time, in order', async () => {
  const { limiter, clock } = manual('100/s', { burst: 1 });
  const waiters = times(10_000, () => observe(limiter.acquire(), clock));
  await pass(clock, 100_000, 10);
  assert.deepEqual(
    waiters.map((it) => it.at),
    times(10_000, (index) => index * 10),
  );
});

test('a window lets a whole crowd go at its edge, in order', async () => {
  const { limiter, clock } = manual('500/s');
  const order = [];
  times(1200, (index) => limiter.acquire().then(() => order.push(index)));
  await pass(clock, 1000);
  assert.deepEqual(
    order,
    times(1000, (index) => index),
  );
  await pass(clock, 1000);
  assert.equal(order.length, 1200);
});

test('of ten callers with a timeout of 2.5 s, three go and seven fail uncharged', async () => {
  const { limiter, clock } = manual('1/s', { burst: 1 });
  const waiters = times(10, () => observe(limiter.acquire('a', { timeoutMs: 2500 }), clock));
  await pass(clock, 2500, 100);
  assert.deepEqual(
    waiters.slice(0, 3).map((it) => it.value.waitMs),
    [0, 1000, 2000],
  );
  assert.ok(waiters.slice(3).every((it) => it.error instanceof RateLimited));
  assert.equal(limiter.peek('a').retryAfterMs, 500);
});

test('a cost that can never fit and a full queue are rejected at once', async () => {
  const bucket = manual('3/2s', { burst: 3 }).limiter;
  await assert.rejects(bucket.acquire('a', { cost: 4 }), CostTooLarge);
  assert.equal(bucket.peek('a').remaining, 3);

  const { limiter, clock } = manual('1/s', { algorithm: 'leaky_bucket', queue: 3 });
  const waiters = times(5, () => observe(limiter.acquire(), clock));
  await pass(clock, 3000, 1000);
  assert.deepEqual(
    waiters.map((it) => it.at),
    [0, 1000, 2000, 3000, 0],
  );
  assert.ok(waiters[4].error instanceof RateLimited);
});

const RELIEFS = {
  'a refund': (_limiter, decision) => decision.refund(),
  reset: (limiter) => limiter.reset('a'),
  clear: (limiter) => limiter.clear(),
  'a higher rate': (limiter) => limiter.setRate('2/day'),
};

for (const [name, relieve] of Object.entries(RELIEFS)) {
  test(`${name} wakes a waiter`, async () => {
    const { limiter } = manual('1/day');
    const decision = limiter.decide('a');
    const waiter = observe(limiter.acquire('a'));
    relieve(limiter, decision);
    await turn();
    assert.equal(waiter.state, 'done');
  });
}

test('a decision that was waited for can be settled', async () => {
  const { limiter, clock } = manual('10/s');
  limiter.pause('a', 300);
  const waiter = limiter.acquire('a', { cost: 8 });
  clock.advance(300);
  (await waiter).settle(3);
  assert.equal(limiter.peek('a').remaining, 7);
});

test('a wait and a timeout beyond 2 ** 31 ms end on time', async () => {
  const { limiter, clock } = manual('1/30days');
  limiter.tryAcquire();
  const waiters = [40 * DAY, 26 * DAY].map((timeoutMs) =>
    observe(limiter.acquire(undefined, { timeoutMs }), clock),
  );
  await pass(clock, 31 * DAY, DAY);
  assert.deepEqual(
    waiters.map((it) => [it.state, it.at / DAY]),
    [
      ['done', 30],
      ['failed', 26],
    ],
  );
});

test('on the system clock, a wait beyond 2 ** 31 ms does not fire early', async () => {
  const [limiter, stop] = [new Limiter('1/30days'), new AbortController()];
  limiter.tryAcquire();
  const waiters = [2 ** 31, 2 ** 32 + 1, 1e300, Infinity].map((timeoutMs) =>
    observe(limiter.acquire(undefined, { timeoutMs, signal: stop.signal })),
  );
  await setTimeout(50);
  const states = waiters.map((it) => it.state);
  stop.abort();
  assert.deepEqual(
    states,
    times(4, () => 'waiting'),
  );
});

test('on the system clock, neither a turn nor a timeout comes early, even under fake timers', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout', 'setInterval', 'setImmediate'] });
  const [limiter, start] = [new Limiter('50/s', { burst: 1 }), performance.now()];
  await Promise.all(times(6, () => limiter.acquire()));
  assert.ok(performance.now() - start >= 99.9);
  await assert.rejects(new Semaphore(0).acquire(undefined, { timeoutMs: 30 }));
  assert.ok(performance.now() - start >= 129.9);
});
