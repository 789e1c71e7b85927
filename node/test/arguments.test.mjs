import assert from 'node:assert/strict';
import { test } from 'node:test';

import * as rillgate from 'rillgate';
import { Budget, CircuitBreaker, Limiter, Semaphore, decideAll, throttle } from 'rillgate';

import { KEYS } from './support/keys.mjs';
import { manual } from './support/scene.mjs';

const WRONG_TYPE = { name: 'TypeError', code: 'ERR_INVALID_ARG_TYPE' };
const OUT_OF_RANGE = { name: 'RangeError', code: 'ERR_OUT_OF_RANGE' };

test('keys of any characters and length are all different, and no key is one more', () => {
  const [limiter, semaphore] = [new Limiter('1/day'), new Semaphore(1)];
  const keys = [undefined, ...KEYS];
  const permits = keys.map((key) => semaphore.tryAcquire(key));
  assert.deepEqual(
    keys.filter((key) => !limiter.tryAcquire(key)),
    [],
  );
  assert.deepEqual(
    keys.filter((key) => limiter.tryAcquire(key)),
    [],
  );
  assert.deepEqual(
    keys.filter((key) => semaphore.available(key) > 0),
    [],
  );
  for (const permit of permits) permit.release();
});

test('a key is the same key in every call', async () => {
  const { limiter } = manual('4/day');
  const breaker = new CircuitBreaker();
  for (const key of KEYS) {
    limiter.tryAcquire(key);
    decideAll(limiter.key(key));
    await limiter.acquire(key);
    assert.equal(limiter.decide(key).remaining, 0);
    await assert.rejects(limiter.acquire(key, { timeoutMs: 0 }), rillgate.RateLimited);
    limiter.reset(key);
    assert.equal(limiter.peek(key).remaining, 4);
    breaker.key(key).forceOpen();
    assert.equal(breaker.tryAcquire(key), null);
  }
});

/** Every call that takes a key and a cost, and a check that none has charged anything. */
function everyCall() {
  const { limiter } = manual('5/day', { burst: 5 });
  const [semaphore, budget] = [new Semaphore(5), new Budget({ calls: '5/day' })];
  const sync = [
    ...['tryAcquire', 'decide', 'peek', 'charge'].map((verb) => limiter[verb].bind(limiter)),
    (key, cost) => limiter.reserve(key, { cost }),
    (key, cost) => decideAll(limiter, limiter.key(key).cost(cost)),
    (key, cost) => semaphore.tryAcquire(key, cost),
    (key, calls) => budget.tryAcquire({ calls }, key),
  ];
  const promising = [limiter, semaphore].flatMap((it) => [
    (key, cost) => it.acquire(key, { cost }),
    (key, cost) => it.wrap(assert.fail, { key: () => key, cost: () => cost })(),
  ]);
  promising.push((key, calls) => budget.acquire({ calls }, { key }));
  return async (key, cost, error) => {
    for (const call of sync) assert.throws(() => call(key, cost), error);
    for (const call of promising) await assert.rejects(call(key, cost), error);
    const left = [limiter.peek().remaining, semaphore.available(), budget.remaining().calls];
    assert.deepEqual([...left, limiter.stats().keys], [5, 5, 5, 0]);
  };
}

const BAD_KEYS = [
  5,
  0,
  5n,
  null,
  true,
  Buffer.from('a'),
  new String('a'),
  ['a'],
  { cost: 1 },
  Symbol(),
];

test('a key that is not a string throws, points to cost and charges nothing', async () => {
  const refuses = everyCall();
  for (const key of BAD_KEYS) await refuses(key, 1, { ...WRONG_TYPE, message: /cost/ });
});

test('the calls that take only a key check it too', () => {
  const [limiter, breaker] = [new Limiter('1/s'), new CircuitBreaker()];
  const [semaphore, budget] = [new Semaphore(1), new Budget({ calls: '1/s' })];
  const calls = [
    (key) => limiter.pause(key, 1),
    (key) => limiter.reset(key),
    (key) => throttle(limiter, { key }),
    (key) => semaphore.available(key),
    (key) => budget.remaining(key),
    (key) => budget.inFlight(key),
    (key) => budget.pause(key, 1),
    (key) => breaker.key(key),
    (key) => breaker.tryAcquire(key),
  ];
  for (const call of calls) for (const key of BAD_KEYS) assert.throws(() => call(key), WRONG_TYPE);
});

test('a cost that is not a safe whole number throws and charges nothing', async () => {
  const refuses = everyCall();
  for (const cost of [NaN, -1, 0.5, Infinity, 2 ** 53])
    await refuses(undefined, cost, OUT_OF_RANGE);
  for (const cost of ['1', 1n, null, true, { valueOf: () => 1 }])
    await refuses('a', cost, WRONG_TYPE);
});

test('a cost of zero takes nothing, and the largest is refused and does not wrap round', () => {
  const { limiter } = manual('5/day');
  const tries = [0, -0, 2 ** 32 + 1, 2 ** 53 - 1].map((cost) => limiter.tryAcquire('a', cost));
  assert.deepEqual(tries, [true, true, false, false]);
  assert.equal(limiter.peek('a').remaining, 5);
});

test('a method that returns a promise rejects a mistake, and never throws it', async () => {
  const { limiter } = manual('5/day');
  const mistakes = [5, null, { timeout: 5 }, { timeoutMs: -1 }, { timeoutMs: NaN }, { signal: {} }];
  for (const options of mistakes) {
    await assert.rejects(limiter.acquire('a', options), { code: /^ERR_/ });
    await assert.rejects(limiter.key('a').acquire(options), { code: /^ERR_/ });
    await assert.rejects(new Semaphore(1).acquire('a', options), { code: /^ERR_/ });
    await assert.rejects(new Budget({ a: '1/s' }).acquire({ a: 1 }, options), { code: /^ERR_/ });
  }
  await assert.rejects(limiter.key('a').acquire({ cost: 2 }), /cost is not an option/);
  await assert.rejects(new CircuitBreaker().call('work'), WRONG_TYPE);
  assert.equal(limiter.peek('a').remaining, 5);
});

test('a misspelt option is named, with the right ones', () => {
  const error = { code: 'ERR_INVALID_ARG_VALUE', message: /^max_keys is not an option.*maxKeys/ };
  assert.throws(() => new Limiter('1/s', { max_keys: 5 }), error);
});

test('a wrong option is a ConfigError that names it as Node spells it', () => {
  const mistakes = {
    burst: () => new Limiter('1/s', { burst: NaN }),
    buckets: () => new Limiter('1/s', { buckets: 2 ** 32 + 1 }),
    warmupMs: () => new Limiter('1/s', { algorithm: 'smooth_warming_up', warmupMs: -1 }),
    coldFactor: () =>
      new Limiter('1/s', { algorithm: 'smooth_warming_up', warmupMs: 1, coldFactor: NaN }),
    name: () => new Limiter('1/s', { store: 'shm://unnamed' }),
    store: () => new Limiter('1/s', { store: 'floppy' }),
    capacity: () => new Semaphore(-1),
    method: () => Semaphore.adaptive({ method: 'guess' }),
    failureRate: () => new CircuitBreaker({ failureRate: -Infinity }),
    openForMs: () => new CircuitBreaker({ openForMs: 0 }),
    windowMs: () => new CircuitBreaker({ windowMs: 1 }),
    slowAfterMs: () => new CircuitBreaker({ slowRate: 0.5 }),
    '"max_keys"': () => new Limiter('max_keys'),
  };
  for (const [name, make] of Object.entries(mistakes)) {
    assert.throws(make, { code: 'RILLGATE_CONFIG', message: new RegExp(name) }, name);
  }
});

test('each error has its class, its name and its code', async () => {
  const [{ limiter, clock }, full] = [manual('1/s'), new Semaphore(1)];
  const breaker = new CircuitBreaker({ clock, timeoutMs: 10, consecutiveFailures: 1 });
  const permit = full.tryAcquire();
  limiter.tryAcquire();
  const expected = [
    ['ConfigError', 'CONFIG', async () => new Limiter('often')],
    ['CostTooLarge', 'COST_TOO_LARGE', () => limiter.acquire('a', { cost: 2 })],
    ['RateLimited', 'RATE_LIMITED', () => limiter.acquire(undefined, { timeoutMs: 0 }), 1000],
    ['ConcurrencyLimited', 'CONCURRENCY_LIMITED', () => full.acquire(undefined, { timeoutMs: 0 })],
    ['CallTimeout', 'CALL_TIMEOUT', () => breaker.call(() => clock.advance(11))],
    ['CircuitOpen', 'CIRCUIT_OPEN', () => breaker.call(assert.fail), 5000],
  ];
  for (const [name, code, cause, retryAfterMs] of expected) {
    const error = await cause().then(assert.fail, (it) => it);
    assert.ok(error instanceof rillgate[name], name);
    assert.equal(error instanceof rillgate.Rejected, /Limited|Open/.test(name));
    assert.deepEqual(
      [error.name, error.code, error.retryAfterMs],
      [name, `RILLGATE_${code}`, retryAfterMs],
    );
    assert.ok(error.stack.startsWith(`${name}: `), error.stack);
  }
  permit.release();
});
