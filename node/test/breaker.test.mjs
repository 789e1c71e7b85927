import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { CallTimeout, CircuitBreaker, CircuitOpen, ManualClock, Semaphore } from 'rillgate';

import { admitted, observe, pass, times } from './support/scene.mjs';

/** A breaker that one failure opens, for 5 s. */
function touchy(options = {}) {
  const clock = new ManualClock();
  return { clock, breaker: new CircuitBreaker({ consecutiveFailures: 1, clock, ...options }) };
}

function halfOpen(options) {
  const { breaker, clock } = touchy(options);
  breaker.tryAcquire().fail();
  clock.advance(5000);
  return { breaker, clock };
}

const failing = () => Promise.reject(new Error('down'));
const hanging = () => new Promise(() => {});

test('after the open time, with no turn of the loop, one of a hundred callers probes', () => {
  const { breaker } = halfOpen();
  assert.equal(breaker.state, 'half_open');
  assert.equal(
    admitted(100, () => breaker.tryAcquire()),
    1,
  );
});

test('a lost probe is replaced after its timeout, and an ignored one at once', () => {
  const { breaker, clock } = halfOpen({ probeTimeoutMs: 700 });
  const lost = breaker.tryAcquire();
  clock.advance(699);
  assert.equal(breaker.tryAcquire(), null);
  clock.advance(1);
  breaker.tryAcquire().ignore();
  breaker.tryAcquire()[Symbol.dispose]();
  breaker.tryAcquire().succeed();
  lost.fail();
  assert.equal(breaker.state, 'closed');
});

test('a probe that finds no permit frees its place, and does not count', async () => {
  const concurrency = new Semaphore(1);
  const { breaker } = halfOpen({ concurrency });
  const permit = concurrency.tryAcquire();
  await assert.rejects(breaker.call(assert.fail), { name: 'ConcurrencyLimited' });
  permit.release();
  assert.equal(await breaker.call(() => concurrency.available()), 0);
  assert.deepEqual([breaker.state, concurrency.available()], ['closed', 1]);
});

test('a result from before the trip neither closes the circuit nor keeps it open', () => {
  const { breaker, clock } = touchy();
  const [good, bad, trip] = times(3, () => breaker.tryAcquire());
  trip.fail();
  clock.advance(4000);
  good.succeed();
  bad.fail();
  assert.equal(breaker.state, 'open');
  clock.advance(1000);
  assert.equal(breaker.state, 'half_open');
});

const CONDITIONS = {
  'a failure rate of 100%': [{ failureRate: 1 }, 'fail'],
  'a count of failures': [{ failureCount: 4 }, 'fail'],
  'a rate of slow calls': [{ slowRate: 1, slowAfterMs: 9 }, 'succeed'],
};

for (const [name, [condition, verdict]] of Object.entries(CONDITIONS)) {
  test(`${name} trips it`, () => {
    const off = { consecutiveFailures: null, failureRate: null };
    const { breaker, clock } = touchy({ ...off, minCalls: 4, ...condition });
    const states = times(4, () => {
      const attempt = breaker.tryAcquire();
      clock.advance(10);
      attempt[verdict]();
      return breaker.state;
    });
    assert.deepEqual(states, ['closed', 'closed', 'closed', 'open']);
  });
}

test('calls behind a closed breaker run together', async () => {
  const { breaker } = touchy();
  const finishers = [];
  const calls = times(10, () => breaker.call(() => new Promise((done) => finishers.push(done))));
  assert.equal(finishers.length, 10);
  finishers.forEach((finish, index) => finish(index));
  assert.deepEqual(
    await Promise.all(calls),
    times(10, (index) => index),
  );
});

test('a function that throws counts as one that rejects', async () => {
  for (const work of [failing, () => assert.fail('down')]) {
    const { breaker } = touchy();
    await assert.rejects(breaker.call(work), /down/);
    await assert.rejects(breaker.call(work), CircuitOpen);
  }
});

test('wrap passes on this and the arguments, and keeps a circuit for each key', async () => {
  const { breaker } = touchy();
  function get(host) {
    return host === 'bad' ? failing() : this.scheme + host;
  }
  const client = { scheme: 'db:', get: breaker.wrap(get, { key: (host) => host }) };
  await assert.rejects(client.get('bad'), /down/);
  await assert.rejects(client.get('bad'), CircuitOpen);
  await assert.rejects(client.get(7), TypeError);
  assert.equal(await client.get('good'), 'db:good');
  assert.deepEqual([breaker.state, breaker.key('bad').state], ['closed', 'open']);
});

test('a fallback stands in for failures and refusals, and not for errors that are ignored', async () => {
  const { breaker } = touchy({
    ignore: (error) => error instanceof RangeError,
    fallback: (error, argument) => `${error.name} ${argument}`,
  });
  await assert.rejects(
    breaker.call(() => new Array(-1)),
    RangeError,
  );
  assert.equal(await breaker.call(failing, 1), 'Error 1');
  assert.equal(await breaker.call(failing, 2), 'CircuitOpen 2');
});

test('a result that is a failure is returned, and counts', async () => {
  const { breaker } = touchy({ isFailure: (status) => status >= 500, fallback: assert.fail });
  assert.deepEqual([await breaker.call(() => 404), breaker.state], [404, 'closed']);
  assert.deepEqual([await breaker.call(() => 503), breaker.state], [503, 'open']);
});

test('a judge that throws frees the probe, and counts nothing', async () => {
  const { breaker } = halfOpen({ isFailure: () => assert.fail('cannot tell') });
  await assert.rejects(
    breaker.call(() => 1),
    /cannot tell/,
  );
  assert.equal(breaker.state, 'half_open');
  assert.ok(breaker.tryAcquire());
});

test('a call fails at its timeout, gives its permit back, and its late error is dropped', async () => {
  const concurrency = new Semaphore(2);
  const { breaker, clock } = touchy({ timeoutMs: 300, concurrency, ignore: () => true });
  let failLate;
  const works = [hanging, () => new Promise((_, reject) => (failLate = reject))];
  const calls = works.map((work) => observe(breaker.call(work), clock));
  await pass(clock, 400, 100);
  failLate(new Error('too late'));
  await pass(clock, 0);
  assert.ok(calls.every((it) => it.error instanceof CallTimeout && it.at === 300));
  assert.deepEqual([breaker.state, concurrency.available()], ['open', 2]);
});

test('the listener hears each change once, with its key', async () => {
  const heard = [];
  const { breaker, clock } = touchy({
    onChange: (it) => heard.push(`${it.key} ${it.from} ${it.to}`),
  });
  const circuit = breaker.key('db');
  await assert.rejects(circuit.call(failing));
  clock.advance(5000);
  assert.equal(circuit.state, 'half_open');
  breaker.tryAcquire('other').succeed();
  circuit.tryAcquire().succeed();
  breaker.forceOpen();
  breaker.reset();
  const forced = ['undefined closed open', 'undefined open closed'];
  assert.deepEqual(heard, [
    'db closed open',
    'db open half_open',
    'db half_open closed',
    ...forced,
  ]);
});

test("a listener's error is a warning, and not the call's", async (t) => {
  const listeners = process.listeners('warning');
  process.removeAllListeners('warning');
  t.after(() => listeners.forEach((it) => process.on('warning', it)));
  const { breaker } = touchy({ onChange: () => assert.fail('deaf') });
  const warned = once(process, 'warning');
  await assert.rejects(breaker.call(failing), /down/);
  assert.match((await warned)[0].message, /deaf/);
});

test('a circuit that is forced closed counts nothing until it is reset', () => {
  const { breaker } = touchy();
  breaker.forceClosed();
  breaker.tryAcquire().fail();
  assert.equal(breaker.state, 'closed');
  breaker.reset();
  breaker.tryAcquire().fail();
  assert.equal(breaker.state, 'open');
});
