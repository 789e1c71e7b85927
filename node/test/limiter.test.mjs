import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Limiter, ManualClock, decideAll } from 'rillgate';

import { admitted, manual, observe, pass, seeded } from './support/scene.mjs';

test('a decision is plain data that later decisions leave alone', () => {
  const { limiter } = manual('2/s', { burst: 4 });
  const first = limiter.decide('a', 3);
  limiter.decide('a', 3);
  assert.deepEqual(JSON.parse(JSON.stringify(first)), {
    ...{ allowed: true, limit: 4, remaining: 1, degraded: false },
    ...{ retryAfterMs: 0, resetAfterMs: 1500, waitMs: 0 },
  });
});

test('a call made exactly when retryAfterMs said is admitted, and not a nanosecond before', () => {
  const random = seeded(1);
  for (let round = 0; round < 300; round++) {
    const unit = ['s', 'minute', 'day', 'year'][round % 4];
    const { limiter, clock } = manual(`${1 + random(9999) / 100}/${unit}`, { burst: 1 });
    limiter.tryAcquire();
    const { retryAfterMs } = limiter.peek();
    if (retryAfterMs < 1e9) {
      clock.set(retryAfterMs - 1e-6);
      assert.equal(limiter.tryAcquire(), false, limiter.rate);
    }
    clock.set(retryAfterMs);
    assert.equal(limiter.tryAcquire(), true, limiter.rate);
  }
});

test('only the first settling counts, and a refusal or a peek gives nothing back', () => {
  const { limiter } = manual('10/minute');
  const decision = limiter.decide('a', 8);
  limiter.decide('a', 5).refund();
  limiter.peek('a', 2).refund();
  assert.throws(() => decision.settle(-1), RangeError);
  decision.settle(6);
  decision.refund();
  assert.equal(limiter.peek('a').remaining, 4);
});

test('decideAll charges every limiter or none, and a refund reaches them all', () => {
  const [users, addresses, site] = ['10/day', '3/day', '100/day'].map((it) => manual(it).limiter);
  const both = (user) => decideAll(users.key(user).cost(2), addresses.cost(2).key('here'), site);
  const left = () =>
    [users.peek('ada'), addresses.peek('here'), site.peek()].map((it) => it.remaining);

  const first = both('ada');
  assert.deepEqual(
    first.limits.map((it) => it.limit),
    [10, 3, 100],
  );
  assert.equal(both('ada').allowed, false);
  assert.deepEqual(left(), [8, 1, 99]);
  first.refund();
  assert.deepEqual(left(), [10, 3, 100]);
});

test('a call keeps its key and its cost', async () => {
  const { limiter } = manual('7/minute');
  const call = limiter.key('a').cost(2);
  assert.equal(call.tryAcquire(), true);
  assert.equal(call.decide().remaining, 3);
  assert.equal((await call.acquire()).remaining, 1);
  assert.equal(call.peek().allowed, false);
  assert.equal(limiter.peek().remaining, 7);
});

test('stats count keys, pauses and waiters', async () => {
  const { limiter, clock } = manual('1/s');
  admitted(3, (index) => limiter.tryAcquire(`key ${index}`));
  limiter.pause('banned', 5000);
  const waiter = limiter.acquire('key 0');
  const { keys, pausedKeys, waiters, degraded } = limiter.stats();
  assert.deepEqual([keys, pausedKeys, waiters, degraded], [3, 1, 1, 0]);
  clock.advance(1000);
  await waiter;
});

test('a flood of a million keys frees nobody, and takes no more memory', () => {
  const { limiter } = manual('2/minute', { algorithm: 'fixed_window', maxKeys: 100 });
  limiter.tryAcquire('A', 2);
  admitted(1000, (index) => limiter.tryAcquire(`early ${index}`));
  const { bytes } = limiter.stats();
  admitted(1_000_000, (index) => limiter.tryAcquire(`new ${index}`));
  assert.equal(limiter.tryAcquire('A'), false);
  assert.equal(limiter.stats().bytes, bytes);
  assert.equal(limiter.decide('one more').degraded, true);
});

test('one in thirty days holds for thirty days', () => {
  const { limiter, clock } = manual('1/30days');
  const at = (ms) => (clock.set(ms), limiter.tryAcquire());
  assert.deepEqual([0, 10, 29 * 864e5, 30 * 864e5].map(at), [true, false, false, true]);
});

test('wrap passes on this, the arguments, the result and the error, always in a promise', async () => {
  const account = {
    balance: 5,
    take: new Limiter('100/s').wrap(function (amount) {
      if (amount > this.balance) throw new RangeError('overdrawn');
      return this.balance - amount;
    }),
  };
  const result = account.take(2);
  assert.ok(result instanceof Promise);
  assert.equal(await result, 3);
  await assert.rejects(account.take(6), /overdrawn/);
});

test('wrap takes the key and the cost from the arguments, and does not run what it refuses', async () => {
  const { limiter, clock } = manual('4/s', { burst: 4 });
  const sent = [];
  const send = limiter.wrap((to, text) => sent.push([to, text, clock.now()]), {
    key: (to) => to,
    cost: (_to, text) => text.length,
    timeoutMs: 600,
  });
  const calls = [
    send('a', 'four'),
    send('a', 'hi'),
    send('a', 'late'),
    send('b', 'four'),
    send(7, ''),
  ];
  const errors = calls.map((it) => observe(it));
  await pass(clock, 1000, 100);
  assert.deepEqual(sent, [
    ['a', 'four', 0],
    ['b', 'four', 0],
    ['a', 'hi', 500],
  ]);
  assert.equal(errors[2].error.code, 'RILLGATE_RATE_LIMITED');
  assert.ok(errors[4].error instanceof TypeError);
});

test('a manual clock keeps every nanosecond of fifty years', () => {
  const clock = new ManualClock();
  clock.advance(50 * 365 * 864e5);
  clock.advanceNs(1);
  clock.advance(0.5);
  assert.equal(clock.nowNs(), 1_576_800_000_000_500_001n);
  clock.set(1.5);
  assert.equal(clock.now(), 1.5);
  for (const bad of [-1, 0.5, -1n, 2n ** 64n])
    assert.throws(() => clock.advanceNs(bad), RangeError);
  assert.throws(() => clock.advance(NaN), RangeError);
});
