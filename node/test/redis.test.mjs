// What is different on Redis while it answers.

import assert from 'node:assert/strict';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';

import {
  Budget,
  CircuitBreaker,
  ConfigError,
  Limiter,
  ManualClock,
  Semaphore,
  decideAll,
  flush,
  throttle,
} from 'rillgate';

import { eventually, times } from './support/scene.mjs';
import { startRedis } from './support/servers.mjs';

const redis = await startRedis();

/** The same name, from another host. */
const elsewhere = (place) => ({ ...place, store: redis.url() });

test('a synchronous call names its twin, and changes nothing', async () => {
  const [limiter, near] = [
    new Limiter('5/day', { ...redis.place(), burst: 5 }),
    new Limiter('5/day'),
  ];
  const [semaphore, breaker] = [new Semaphore(5, redis.place()), new CircuitBreaker(redis.place())];
  const budget = new Budget({ a: '5/day' }, redis.place());
  const check = (name, call) =>
    assert.throws(
      call,
      (it) => it instanceof ConfigError && it.message.includes(` ${name}Async(`),
      name,
    );
  for (const [object, names, ...args] of [
    [limiter, 'tryAcquire decide peek charge reserve reset clear'],
    [limiter.cost(2), 'tryAcquire decide peek'],
    [limiter, 'pause', undefined, 1e6],
    [limiter, 'setRate', '1/day'],
    [semaphore, 'tryAcquire available'],
    [semaphore, 'resize', 1],
    [budget, 'remaining inFlight'],
    [budget, 'tryAcquire', { a: 1 }],
    [budget, 'pause', undefined, 1e6],
    [budget, 'setRate', 'a', '1/day'],
    [breaker, 'tryAcquire reset forceClosed forceOpen'],
    [new CircuitBreaker({ concurrency: semaphore }), 'tryAcquire'],
  ]) {
    for (const name of names.split(' ')) check(name, () => object[name](...args));
  }
  check('state', () => breaker.state);
  check('decideAll', () => decideAll(near, limiter.cost(2)));

  const counts = [near.peek().remaining, (await limiter.peekAsync()).remaining];
  counts.push(await semaphore.availableAsync(), (await budget.remainingAsync()).a);
  assert.deepEqual(
    [...counts, limiter.rate, await breaker.stateAsync()],
    [5, 5, 5, 5, '5/day', 'closed'],
  );
});

test('the calls of two hosts at once get their own answers, and the limit in all', async () => {
  const place = redis.place();
  const hosts = [place, elsewhere(place)].map((it) => new Limiter('300/day', it));
  const decisions = await Promise.all(times(1000, (at) => hosts[at % 2].decideAsync('a')));
  const remaining = decisions.filter((it) => it.allowed).map((it) => it.remaining);
  assert.deepEqual(
    remaining.sort((a, b) => a - b),
    times(300, (at) => at),
  );
  const costs = await Promise.all(times(200, (at) => hosts[0].decideAsync(`key ${at}`, at)));
  assert.deepEqual(
    costs.map((it) => it.remaining),
    times(200, (at) => 300 - at),
  );
});

test('another host sees an ending after a flush', async () => {
  const place = redis.place();
  const [here, there] = [place, elsewhere(place)].map((it) => new Semaphore(2, it));
  const permit = await here.acquire(undefined, { cost: 2 });
  assert.equal(await there.availableAsync(), 0);
  permit[Symbol.dispose]();
  await flush();
  assert.equal(await there.availableAsync(), 2);
});

test('acquire waits for its turn, and rejects as it does elsewhere', async () => {
  const clock = new ManualClock();
  const limiter = new Limiter('1/s', { ...redis.place(), burst: 1, clock });
  await limiter.acquire('a');
  const refusal = { name: 'RateLimited', retryAfterMs: 1000 };
  await assert.rejects(limiter.acquire('a', { timeoutMs: 0 }), refusal);
  await assert.rejects(limiter.acquire('a', { cost: 2 }), { name: 'CostTooLarge' });
  const turn = limiter.acquire('a');
  await eventually(() => limiter.stats().waiters === 1);
  clock.advance(1000);
  assert.equal((await turn).waitMs, 1000);
});

test('wrapped functions hold their permits, and are charged', async () => {
  const limiter = new Limiter('9/day', redis.place());
  const budget = new Budget({ a: '9/day' }, { ...redis.place(), concurrency: 1 });
  const semaphore = new Semaphore(1, redis.place());
  const look = () => Promise.all([semaphore.availableAsync(), budget.inFlightAsync()]);
  const call = limiter.wrap(semaphore.wrap(budget.wrap(look, { costs: { a: 2 } })));
  assert.deepEqual(
    await Promise.all(times(3, call)),
    times(3, () => [0, 1]),
  );
  const left = [(await limiter.peekAsync()).remaining, (await budget.remainingAsync()).a];
  assert.deepEqual([...left, ...(await look())], [6, 3, 1, 0]);
});

test('a throttle charges for every byte', async () => {
  const limiter = new Limiter('1000/day', redis.place());
  const source = Readable.from([Buffer.alloc(300), Buffer.alloc(50)]);
  assert.equal((await pipeline(source, throttle(limiter), buffer)).length, 350);
  assert.equal((await limiter.peekAsync()).remaining, 650);
});

test('an abort takes nothing, while its request is under way or while it queues', async () => {
  const [limiter, semaphore] = [
    new Limiter('5/day', redis.place()),
    new Semaphore(1, redis.place()),
  ];
  const standing = async () => [
    (await limiter.peekAsync()).remaining,
    await semaphore.availableAsync(),
  ];
  // With a connection in place, a request is sent as it is made.
  assert.deepEqual(await standing(), [5, 1]);
  const [sent, queued] = [new AbortController(), new AbortController()];
  redis.child.kill('SIGSTOP');
  const calls = [limiter, semaphore].map((it) => it.acquire(undefined, { signal: sent.signal }));
  sent.abort('sent');
  redis.child.kill('SIGCONT');
  await Promise.all(calls.map((call) => assert.rejects(call, (it) => it === 'sent')));
  await eventually(async () => `${await standing()}` === '5,1');

  const permit = await semaphore.acquire();
  const waiter = semaphore.acquire(undefined, { signal: queued.signal });
  await eventually(() => semaphore.waiters === 1);
  queued.abort('queued');
  await assert.rejects(waiter, (it) => it === 'queued');
  permit.release();
  assert.deepEqual([semaphore.waiters, await semaphore.availableAsync()], [0, 1]);
});

test('a breaker that one host trips is open on another, and only the first hears it', async () => {
  const [place, clock, heard] = [redis.place(), new ManualClock(), []];
  const [here, there] = [place, elsewhere(place)].map(
    (it, host) =>
      new CircuitBreaker({
        ...{ ...it, clock, consecutiveFailures: 2 },
        fallback: (error, text) => `${error.name} for ${text}`,
        onChange: ({ to }) => heard.push(`${host} ${to}`),
      }),
  );
  for (const text of ['a', 'b']) {
    assert.equal(await here.call(assert.fail, text), `AssertionError for ${text}`);
  }
  // Nothing is awaited from the addon, so the change must come by itself.
  await eventually(() => heard.length === 1);
  assert.equal(await there.call(assert.fail, 'c'), 'CircuitOpen for c');
  clock.advance(5000);
  assert.equal(await there.wrap((text) => text)('up'), 'up');
  await eventually(() => heard.length === 3);
  assert.deepEqual(
    [...heard, await here.stateAsync()],
    ['0 open', '1 half_open', '1 closed', 'closed'],
  );
});

test('a breaker in memory holds permits on Redis, and is read at once', async () => {
  const [concurrency, clock] = [new Semaphore(1, redis.place()), new ManualClock()];
  const breaker = new CircuitBreaker({ concurrency, clock, timeoutMs: 10, consecutiveFailures: 1 });
  const slow = breaker.call(async () => {
    await assert.rejects(breaker.call(assert.fail), { name: 'ConcurrencyLimited' });
    clock.advance(11);
    await new Promise(() => {});
  });
  await assert.rejects(slow, { name: 'CallTimeout' });
  assert.deepEqual([breaker.state, await concurrency.availableAsync()], ['open', 1]);
});

test("a gateway's limiter counts in whole buckets, and options are named as here", async () => {
  const limiter = new Limiter('1/s', { ...redis.place(), burst: 300, springGateway: '4.3' });
  assert.equal((await limiter.decideAsync('a', 100)).remaining, 200);
  const wrong = (options, message) =>
    assert.throws(() => new Limiter('1/s', options), { name: 'ConfigError', message });
  wrong({ ...redis.place(), springGateway: 'new' }, /^springGateway/);
  wrong({ onStoreError: 'retry' }, /^onStoreError is "retry"/);
});
