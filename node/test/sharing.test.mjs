// One limit across processes.

import assert from 'node:assert/strict';
import { chmodSync, readdirSync } from 'node:fs';
import { test } from 'node:test';

import {
  Budget,
  CircuitBreaker,
  Limiter,
  Semaphore,
  StoreUnavailable,
  removeStore,
} from 'rillgate';

import { inProcess, run, startProcess } from './support/programs.mjs';
import { newStore, times } from './support/scene.mjs';

const sum = (texts) => texts.reduce((total, text) => total + Number(text), 0);

test('cluster workers share a limit of which the primary knows nothing', async (t) => {
  const output = await run(process.execPath, ['node/test/support/cluster.mjs', newStore(t)]);
  const counts = output.split('\n');
  assert.deepEqual([counts.length, sum(counts)], [4, 5000]);
});

test('separate processes share a limit, which outlasts them', async (t) => {
  function main({ Limiter }, store) {
    const limiter = new Limiter('5000/day', { store, name: 'api' });
    let count = 0;
    for (let tries = 0; tries < 2000; tries++) if (limiter.tryAcquire('ключ')) count++;
    console.log(String(count));
  }
  const store = newStore(t);
  assert.equal(sum(await Promise.all(times(3, () => inProcess(main, store)))), 5000);
  assert.equal(await inProcess(main, store), '0');
  removeStore(store);
  assert.equal(await inProcess(main, store), '2000');
});

test('a budget, a breaker and a change of rate are shared too', async (t) => {
  function main({ Budget, CircuitBreaker, Limiter }, options) {
    new Budget({ tokens: '100/day' }, options).tryAcquire({ tokens: 70 }).settle({ tokens: 40 });
    new CircuitBreaker({ consecutiveFailures: 1, openForMs: 1e6, ...options })
      .tryAcquire('db')
      .fail();
    new Limiter('1/day', options).setRate('7/day');
  }
  const options = { store: newStore(t), name: 'api' };
  const limiter = new Limiter('1/day', options);
  await inProcess(main, options);
  assert.equal(new Budget({ tokens: '100/day' }, options).remaining().tokens, 60);
  assert.equal(new CircuitBreaker({ openForMs: 1e6, ...options }).key('db').state, 'open');
  assert.equal(limiter.rate, '7/day');
});

test('a process stays alive for a permit that another holds', async (t) => {
  async function main({ Semaphore }, options) {
    const waiter = new Semaphore(1, options).acquire();
    console.log('waiting');
    await waiter;
    console.log('admitted');
  }
  const options = { store: newStore(t), name: 'pool' };
  const permit = new Semaphore(1, options).tryAcquire();
  const { next, exited } = startProcess(t, main, options);
  assert.equal(await next(), 'waiting');
  permit.release();
  assert.deepEqual([await next(), await exited], ['admitted', [0, null]]);
});

test('the permits of a process that is killed come back', async (t) => {
  function main({ Semaphore }, options) {
    globalThis.held = new Semaphore(3, options).tryAcquire('a', 3);
    console.log('holding');
    process.stdin.resume();
  }
  const options = { store: newStore(t), name: 'pool' };
  const [semaphore, holder] = [new Semaphore(3, options), startProcess(t, main, options)];
  await holder.next();
  assert.equal(semaphore.tryAcquire('a'), null);
  holder.child.kill('SIGKILL');
  await holder.exited;
  (await semaphore.acquire('a', { cost: 3, timeoutMs: 2000 })).release();
});

test('a name that is open with another rate is a ConfigError', (t) => {
  const options = { store: newStore(t), name: 'api' };
  const limiter = new Limiter('1/day', options);
  assert.throws(() => new Limiter('2/day', options), {
    name: 'ConfigError',
    message: /already open/,
  });
  assert.equal(limiter.rate, '1/day');
});

test('a segment that other users can write is unavailable', async (t) => {
  const options = { store: newStore(t), name: 'api' };
  await inProcess(({ Limiter }, options) => new Limiter('1/day', options), options);
  const prefix = `rillgate.${options.store.slice('shm://'.length)}@api`;
  chmodSync(`/dev/shm/${readdirSync('/dev/shm').find((it) => it.startsWith(prefix))}`, 0o666);
  assert.throws(
    () => new Limiter('1/day', options),
    (error) => error instanceof StoreUnavailable && error.code === 'RILLGATE_STORE_UNAVAILABLE',
  );
});
