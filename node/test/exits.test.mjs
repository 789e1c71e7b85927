// Processes and workers that end while they use Redis.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';

import { Limiter, Semaphore } from 'rillgate';

import { inProcess, run, script, startWorker } from './support/programs.mjs';
import { eventually } from './support/scene.mjs';
import { silentServer, startRedis } from './support/servers.mjs';

const redis = await startRedis();

/** A permit that is not given back stays held for longer than any test. */
function leased() {
  const { store, name } = redis.place();
  return { store: `${store}&lease=10minutes`, name };
}

test('a request keeps the process alive, and a connection or a permit does not', async () => {
  async function main({ Limiter, Semaphore }, place) {
    globalThis.held = await new Semaphore(1, place).acquire();
    const limiter = new Limiter('9/day', place);
    for (let count = 0; count < 3; count++) await limiter.tryAcquireAsync();
    // It fires only if something else holds the loop.
    setTimeout(() => console.log('still alive'), 500).unref();
    console.log('done');
  }
  const place = leased();
  assert.equal(await inProcess(main, place), 'done');
  assert.equal((await new Limiter('9/day', place).peekAsync()).remaining, 6);
  assert.equal(await new Semaphore(1, place).availableAsync(), 1);
});

test('endings just before process.exit reach the server, behind other requests', async () => {
  async function main({ Limiter, Semaphore }, place) {
    const limiter = new Limiter('9/day', place);
    const [permit, decision] = [
      await new Semaphore(1, place).acquire(),
      await limiter.decideAsync('a', 5),
    ];
    for (let count = 0; count < 2000; count++) limiter.decideAsync(`key ${count}`);
    permit.release();
    decision.settle(2);
    process.exit();
  }
  const place = leased();
  assert.equal(await inProcess(main, place), '');
  assert.equal((await new Limiter('9/day', place).peekAsync('a')).remaining, 7);
  assert.equal(await new Semaphore(1, place).availableAsync(), 1);
});

test('a process exits at once with requests that will never be answered', async (t) => {
  function main({ Limiter, Semaphore }, place) {
    new Limiter('9/day', place).decideAsync();
    new Semaphore(1, place).acquire();
    setTimeout(() => process.exit(), 10);
  }
  assert.equal(await inProcess(main, { store: await silentServer(t, '10minutes'), name: 'a' }), '');
});

test('a process whose only user was a worker exits after it, and its permit is back', async () => {
  async function main({ Limiter, Semaphore }, place) {
    globalThis.held = await new Semaphore(1, place).acquire();
    const limiter = new Limiter('9/day', place);
    for (let count = 0; count < 2000; count++) limiter.decideAsync(`key ${count}`);
    process.exit();
  }
  const place = leased();
  const code = `new worker_threads.Worker(${JSON.stringify(script(main, place))}, { eval: true })`;
  assert.equal(await run(process.execPath, ['--eval', code]), '');
  assert.equal(await new Semaphore(1, place).availableAsync(), 1);
});

test('workers that are terminated amid requests give their permits back', async (t) => {
  async function main({ CircuitBreaker, Limiter, Semaphore }, place) {
    const [semaphore, limiter] = [new Semaphore(40, place), new Limiter('1e6/s', place)];
    const breaker = new CircuitBreaker({
      ...place,
      consecutiveFailures: 1,
      openForMs: 1,
      onChange() {},
    });
    globalThis.held = await semaphore.acquire();
    const fail = () => Promise.reject(new Error('down'));
    const work = semaphore.wrap(() =>
      Promise.allSettled([limiter.decideAsync(), breaker.call(fail)]),
    );
    for (let count = 0; count < 50; count++) {
      (async () => {
        for (;;) await work();
      })();
    }
    await work();
    require('node:worker_threads').parentPort.postMessage('busy');
  }
  const place = leased();
  const semaphore = new Semaphore(40, place);
  for (let round = 0; round < 3; round++) {
    const worker = startWorker(t, main, place);
    await once(worker, 'message');
    assert.ok((await semaphore.availableAsync()) < 40);
    await worker.terminate();
    await eventually(async () => (await semaphore.availableAsync()) === 40);
  }
});
