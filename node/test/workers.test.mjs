import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';

import { Budget, CircuitBreaker, Limiter, Semaphore } from 'rillgate';

import { run, startProcess, startWorker } from './support/programs.mjs';
import { eventually, newStore, seeded, times } from './support/scene.mjs';

const ALGORITHMS = [
  ['sliding_window', 10],
  ['sliding_log', 10],
  ['sliding_counter', 10],
  ['fixed_window', 10],
  ['token_bucket', 10],
  ['leaky_bucket', 1],
  ['smooth_bursty', 1],
  ['smooth_warming_up', 1, 1000],
];

test('on a frozen clock, workers that race get what one thread would', async (t) => {
  function main({ Limiter, ManualClock }, { store, algorithms }) {
    const { parentPort } = require('node:worker_threads');
    const limiters = algorithms.map(([algorithm, , warmupMs]) => {
      const options = { algorithm, warmupMs: warmupMs ?? undefined, clock: new ManualClock() };
      return new Limiter('10/s', { ...options, store, name: algorithm });
    });
    const count = (limiter, key) => [...Array(100)].filter(() => limiter.tryAcquire(key)).length;
    parentPort.once('message', () => {
      parentPort.postMessage(limiters.flatMap((it) => [count(it), count(it, 'a')]));
    });
    parentPort.postMessage('ready');
  }
  const data = { store: newStore(t), algorithms: ALGORITHMS };
  const workers = times(6, () => startWorker(t, main, data));
  const answers = () => Promise.all(workers.map(async (it) => (await once(it, 'message'))[0]));
  await answers();
  for (const worker of workers) worker.postMessage('go');
  const totals = (await answers()).reduce((all, its) => all.map((it, index) => it + its[index]));
  assert.deepEqual(
    totals,
    ALGORITHMS.flatMap(([, total]) => [total, total]),
  );
});

/** Takes a permit, a grant and a probe, joins the queue for another permit, and then ends as told. */
function hold({ Budget, CircuitBreaker, Semaphore }, { options, ending }) {
  const { parentPort } = require('node:worker_threads');
  const semaphore = new Semaphore(2, options);
  globalThis.held = [
    semaphore.tryAcquire('a', 2),
    new Budget({ calls: '9/day' }, { concurrency: 1, ...options }).tryAcquire({ calls: 1 }),
    new CircuitBreaker(options).tryAcquire(),
  ];
  if (ending !== 'returns') semaphore.acquire('a');
  parentPort.once('message', () => {
    if (ending === 'exits') process.exit();
    if (ending === 'throws') throw new Error('crashed');
    while (ending === 'is terminated in a loop');
  });
  parentPort.postMessage(globalThis.held.map(Boolean));
}

for (const ending of ['is terminated', 'is terminated in a loop', 'exits', 'throws', 'returns']) {
  test(`a worker that ${ending} gives back what it held, while the main thread has it open`, async (t) => {
    const options = { store: newStore(t), name: 'a' };
    const semaphore = new Semaphore(2, options);
    const budget = new Budget({ calls: '9/day' }, { concurrency: 1, ...options });
    const breaker = new CircuitBreaker({ consecutiveFailures: 1, openForMs: 1, ...options });
    breaker.tryAcquire().fail();
    await eventually(() => breaker.state === 'half_open');

    const worker = startWorker(t, hold, { options, ending }).on('error', () => {});
    const exited = new Promise((done) => worker.on('exit', done));
    assert.deepEqual(await once(worker, 'message'), [[true, true, true]]);
    assert.deepEqual(
      [semaphore.available('a'), budget.inFlight(), breaker.tryAcquire()],
      [0, 1, null],
    );
    const waiter = semaphore.acquire('a', { cost: 2, timeoutMs: 30_000 });
    worker.postMessage('end');
    if (ending.startsWith('is terminated')) await setTimeout(10).then(() => worker.terminate());
    await exited;

    (await waiter).release();
    assert.deepEqual([semaphore.available('a'), semaphore.waiters, budget.inFlight()], [2, 0, 0]);
    assert.ok(breaker.tryAcquire());
  });
}

test("a terminated worker's permits go to another process, when it alone had the name open", async (t) => {
  async function main({ Semaphore }, options) {
    const waiter = new Semaphore(2, options).acquire('a', { cost: 2 });
    console.log('waiting');
    console.log((await waiter) && 'admitted');
  }
  const options = { store: newStore(t), name: 'a' };
  const worker = startWorker(t, hold, { options });
  await once(worker, 'message');
  const { next } = startProcess(t, main, options);
  assert.equal(await next(), 'waiting');
  await worker.terminate();
  assert.equal(await next(), 'admitted');
});

test('the addon can be loaded again after the only worker that had it has gone', async () => {
  async function main() {
    const { Worker } = require('node:worker_threads');
    const waiting = `
      const limiter = new (require('./').Limiter)('1000/s', { burst: 1 });
      (async () => { for (;;) if ((await limiter.acquire()).waitMs) process.exit(); })();`;
    for (let round = 0; round < 5; round++) {
      await require('node:events').once(new Worker(waiting, { eval: true }), 'exit');
    }
    console.log('done');
  }
  assert.equal(await run(process.execPath, ['--eval', `(${main})()`]), 'done');
});

test('workers that are terminated at random moments leave everything free', async (t) => {
  function churn({ Budget, CircuitBreaker, Limiter, Semaphore, decideAll }, options) {
    const [limiter, semaphore] = [
      new Limiter('5000/s', { burst: 5, ...options }),
      new Semaphore(2, options),
    ];
    const budget = new Budget({ calls: '1e6/s' }, { concurrency: 2, ...options });
    const breaker = new CircuitBreaker({ concurrency: semaphore, timeoutMs: 1, onChange() {} });
    const pause = () => new Promise(setImmediate);
    const jobs = [
      () => limiter.acquire().then((it) => it.limits),
      () => limiter.acquire('a', { timeoutMs: 1, signal: AbortSignal.timeout(1) }),
      () => [...Array(50)].map((_, key) => decideAll(limiter.key(`${key}`)).refund()),
      () => [...Array(50)].map((_, key) => limiter.tryAcquire('é'.repeat(key * 5))),
      () => [limiter.decide('b').settle(2), limiter.stats(), new Limiter('often')],
      () => breaker.call(pause),
      ...Array(3).fill(semaphore.wrap(pause)),
      ...Array(3).fill(budget.wrap(pause, { costs: { calls: 1 } })),
    ];
    jobs.forEach(async (job) => {
      for (;;) await pause().then(job).catch(pause);
    });
  }
  const [options, random] = [{ store: newStore(t), name: 'a' }, seeded(3)];
  const [limiter, semaphore] = [
    new Limiter('5000/s', { burst: 5, ...options }),
    new Semaphore(2, options),
  ];
  const budget = new Budget({ calls: '1e6/s' }, { concurrency: 2, ...options });

  async function life(round) {
    const worker = startWorker(t, churn, options);
    await once(worker, 'online');
    // Every other one is ended as it loads, and the rest once some are at work.
    if (round % 2) await eventually(() => budget.waiters + semaphore.waiters > 0);
    await setTimeout(random(60));
    await worker.terminate();
  }
  await Promise.all(
    times(3, async () => {
      for (let round = 0; round < 14; round++) await life(round);
    }),
  );
  assert.deepEqual([semaphore.available(), budget.inFlight()], [2, 0]);
  assert.deepEqual([limiter.stats().waiters, semaphore.waiters, budget.waiters], [0, 0, 0]);
});
