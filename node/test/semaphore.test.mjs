import assert from 'node:assert/strict';
import { test } from 'node:test';

import { ConcurrencyLimited, CostTooLarge, ManualClock, Semaphore } from 'rillgate';

import { observe, times, turn } from './support/scene.mjs';

test('a thousand waiters that time out leak no permit', async () => {
  const clock = new ManualClock();
  const semaphore = new Semaphore(1, { clock });
  for (let round = 0; round < 1000; round++) {
    const permit = semaphore.tryAcquire();
    const waiter = semaphore.acquire(undefined, { timeoutMs: 10 });
    clock.advance(10);
    await assert.rejects(waiter, ConcurrencyLimited);
    permit.release();
    assert.equal(semaphore.available(), 1);
  }
});

test('a second release does nothing, even to a permit taken since', () => {
  const semaphore = new Semaphore(2);
  const old = semaphore.tryAcquire();
  old.release();
  const first = semaphore.tryAcquire();
  for (const end of ['release', 'fail', 'ignore', Symbol.dispose]) old[end]();
  const permits = [first, ...times(2, () => semaphore.tryAcquire())];
  assert.deepEqual(permits.map(Boolean), [true, true, false]);
});

test('a permit that is released goes to the waiter, and not to a try', async () => {
  const semaphore = new Semaphore(1);
  const permit = semaphore.tryAcquire();
  const waiter = semaphore.acquire();
  permit.release();
  assert.equal(semaphore.tryAcquire(), null);
  (await waiter)[Symbol.dispose]();
  assert.equal(semaphore.available(), 1);
});

test('a resize from one to three admits the waiter and one more', async () => {
  const semaphore = new Semaphore(1);
  const held = [semaphore.tryAcquire(), semaphore.acquire()];
  semaphore.resize(3);
  held.push(await held[1], semaphore.tryAcquire(), semaphore.tryAcquire());
  assert.deepEqual([semaphore.capacity, ...held.slice(3).map(Boolean)], [3, true, false]);
});

test('each key has the capacity, and its waiters go in order whatever they weigh', async () => {
  const semaphore = new Semaphore(4);
  const permit = semaphore.tryAcquire('a', 3);
  const waiters = [4, 1].map((cost) => observe(semaphore.acquire('a', { cost })));
  await assert.rejects(semaphore.acquire('b', { cost: 5 }), CostTooLarge);
  assert.deepEqual(
    [semaphore.waiters, semaphore.available('a'), semaphore.available('b')],
    [2, 0, 4],
  );
  permit.release();
  await turn();
  assert.deepEqual(
    waiters.map((it) => it.state),
    ['done', 'waiting'],
  );
  waiters[0].value.release();
  await turn();
  assert.equal(semaphore.available('a'), 3);
});

test('wrap holds a permit until the function has returned, rejected or thrown', async () => {
  const semaphore = new Semaphore(3);
  let [running, most] = [0, 0];
  async function work(index) {
    most = Math.max(most, ++running);
    await turn();
    running--;
    if (index % 3 === 1) throw new Error('late');
    return index;
  }
  const guarded = semaphore.wrap((index) => (index % 3 === 2 ? assert.fail('early') : work(index)));
  const results = await Promise.allSettled(times(30, guarded));
  assert.deepEqual(
    results.flatMap((it) => it.value ?? []),
    times(10, (index) => index * 3),
  );
  assert.deepEqual([most, semaphore.available()], [3, 3]);
});

test('an adaptive semaphore shrinks by a tenth on a failure, and not on one that is ignored', async () => {
  const semaphore = Semaphore.adaptive({ method: 'aimd', initial: 100, clock: new ManualClock() });
  semaphore.tryAcquire().ignore();
  assert.equal(semaphore.capacity, 100);
  await assert.rejects(semaphore.wrap(assert.fail)('overloaded'));
  assert.equal(semaphore.capacity, 90);
});
