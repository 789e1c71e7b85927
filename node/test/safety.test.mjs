// No use of the public interface may reach a native object that is gone, or another's.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Budget, CircuitBreaker, Limiter, ManualClock, Semaphore, decideAll } from 'rillgate';

import { manual, times } from './support/scene.mjs';

/** One of each kind of object. */
function everything() {
  const [limiter, semaphore] = [new Limiter('9/day'), new Semaphore(9)];
  const [budget, breaker] = [new Budget({ a: '9/day' }), new CircuitBreaker()];
  const made = [
    limiter.decide(),
    semaphore.tryAcquire(),
    budget.tryAcquire({ a: 1 }),
    breaker.tryAcquire(),
  ];
  const standing = () => [
    limiter.peek().remaining,
    semaphore.available(),
    budget.inFlight(),
    breaker.state,
  ];
  const all = [limiter, semaphore, budget, breaker, limiter.key('a'), new ManualClock(), ...made];
  return { all, made, standing };
}

/** An object's methods and getters. */
function members(object) {
  const prototype = Object.getPrototypeOf(object);
  if (prototype === Object.prototype) return [];
  const names = Reflect.ownKeys(prototype).filter((name) => name !== 'constructor');
  const own = names.map((name) => Object.getOwnPropertyDescriptor(prototype, name));
  return [...own.map((it) => it.get ?? it.value), ...members(prototype)];
}

test('a method that is detached, or has a wrong this, throws and changes nothing', async () => {
  const { all, standing } = everything();
  for (const object of all) {
    const fakes = [undefined, 0, {}, Object.create(object), new Proxy(object, {}), { ...object }];
    for (const member of members(object)) {
      // These only make another object, whose own calls then throw.
      if (['key', 'cost', 'wrap'].includes(member.name)) continue;
      for (const self of fakes) {
        const call = async () => member.call(self, member.name === 'settle' ? 0 : undefined);
        await assert.rejects(call, TypeError, `${object.constructor.name}.${member.name}`);
      }
    }
  }
  assert.deepEqual(standing(), [8, 8, 1, 'closed']);
});

test("one kind's method does not work on another kind", async () => {
  const { all, standing } = everything();
  for (const object of all.slice(0, 5)) {
    for (const other of all.filter((it) => it !== object)) {
      assert.throws(() => object.tryAcquire.call(other), TypeError);
    }
  }
  const fake = Object.create(all[0]);
  assert.throws(() => decideAll(fake), TypeError);
  assert.throws(() => all[0].key.call(fake, 'a').decide(), TypeError);
  await assert.rejects(all[0].wrap.call(fake, assert.fail)(), TypeError);
  assert.deepEqual(standing(), [8, 8, 1, 'closed']);
});

test('only the package makes a decision, a permit, a grant or an attempt', () => {
  for (const { constructor } of everything().made) {
    for (const args of [[], [0], [0, 0, 0], [Symbol(), 0, 0]]) {
      assert.throws(() => new constructor(...args), TypeError, constructor.name);
    }
  }
});

test('getters that call back in do not disturb the call that reads them', async () => {
  const [{ limiter }, other] = [manual('9/day', { burst: 9 }), new Limiter('1e6/day')];
  const [semaphore, budget] = [new Semaphore(9), new Budget({ a: '9/day' })];
  const meddling = (values) =>
    new Proxy(values, { get: (_, name) => (other.decide('other', 7), values[name]) });

  assert.equal(limiter.reserve('a', meddling({ cost: 2, maxWaitMs: 0 })).remaining, 7);
  assert.equal((await limiter.acquire('a', meddling({ cost: 2 }))).remaining, 5);
  assert.equal(limiter.reserve('a', meddling({ cost: 6, maxWaitMs: 1e9 })).waitMs, 864e5 / 9);
  const permit = await semaphore.acquire('a', meddling({ cost: 2 }));
  const grant = await budget.acquire(meddling({ a: 2 }), meddling({ key: 'a' }));
  grant.settle(meddling({ a: 3 }));
  assert.deepEqual([semaphore.available('a'), budget.remaining('a').a], [7, 6]);
  permit.release();
});

test('a getter that ends its own grant does not end the next', () => {
  const budget = new Budget({ a: '9/day' });
  const grant = budget.tryAcquire({ a: 1 });
  let next;
  grant.settle({
    get a() {
      grant.refund();
      next = budget.tryAcquire({ a: 2 });
      return 5;
    },
  });
  assert.deepEqual([budget.remaining().a, budget.inFlight()], [7, 1]);
  next.release();
});

test('a getter that aborts the signal ends the wait, and one that throws is heard', async () => {
  const [budget, stop] = [new Budget({ a: '1/day' }), new AbortController()];
  const costs = (get) => Object.defineProperty({}, 'a', { get, enumerable: true });
  budget.tryAcquire({ a: 1 });
  const aborting = costs(() => (stop.abort(), 1));
  await assert.rejects(budget.acquire(aborting, { signal: stop.signal }), { name: 'AbortError' });
  const throwing = costs(() => AbortSignal.abort('text').throwIfAborted());
  await assert.rejects(budget.acquire(throwing), (it) => it === 'text');
  assert.equal(budget.waiters, 0);
});

test("a breaker's listener, judges and fallback may call back in", async () => {
  const [clock, heard, limiter] = [new ManualClock(), [], new Limiter('1/day')];
  const meddle = () => (limiter.decide(), breaker.tryAcquire('other').succeed());
  const breaker = new CircuitBreaker({
    ...{ clock, consecutiveFailures: 1, ignore: meddle, isFailure: meddle },
    onChange: ({ to }) => (meddle(), heard.push(to)),
    fallback: (error) => (meddle(), error.retryAfterMs ?? error.message),
  });
  assert.equal(await breaker.call(assert.fail, 'down'), 'down');
  assert.equal(await breaker.call(assert.fail), 5000);
  clock.advance(5000);
  assert.equal(await breaker.call(() => 'up'), 'up');
  assert.deepEqual(heard, ['open', 'half_open', 'closed']);
});

test('the wake-up of a waiter that has left admits nobody who came after', async () => {
  const [first, second, stop] = [new Semaphore(0), new Semaphore(0), new AbortController()];
  const left = times(10, () => first.acquire(undefined, { signal: stop.signal }));
  first.resize(10);
  stop.abort();
  const later = times(10, () => second.acquire(undefined, { timeoutMs: 20 }));
  const results = await Promise.allSettled([...left, ...later]);
  const expected = ['AbortError', 'ConcurrencyLimited'].flatMap((name) => times(10, () => name));
  assert.deepEqual(
    results.map((it) => it.reason?.name),
    expected,
  );
  assert.equal(first.available(), 10);
});
