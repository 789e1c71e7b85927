// What the package does to its process: the event loop, the thread pool, and when it may exit.

import assert from 'node:assert/strict';
import { AsyncLocalStorage } from 'node:async_hooks';
import { pbkdf2 } from 'node:crypto';
import { stat } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { promisify } from 'node:util';

import * as rillgate from 'rillgate';

import { inProcess } from './support/programs.mjs';
import { newStore, times } from './support/scene.mjs';

test('import and require give the same classes', () => {
  const required = createRequire(import.meta.url)('rillgate');
  assert.ok('Limiter' in required);
  for (const name of Object.keys(required)) assert.equal(rillgate[name], required[name], name);
});

test('timers, files and the thread pool go on while hundreds wait', async (t) => {
  const [store, stop] = [newStore(t), new AbortController()];
  const waiters = [{}, { store, name: 'a' }].flatMap((options) => {
    const limiter = new rillgate.Limiter('1/day', { burst: 1, startEmpty: true, ...options });
    return [limiter, new rillgate.Semaphore(0, options)].flatMap((it) =>
      times(200, (index) => it.acquire(`key ${index}`, { signal: stop.signal })),
    );
  });
  await Promise.all([setTimeout(5), stat('.'), promisify(pbkdf2)('a', 'b', 1, 8, 'sha256')]);
  stop.abort();
  assert.ok((await Promise.allSettled(waiters)).every((it) => it.status === 'rejected'));
});

test('a waiter resumes in its own async context', async () => {
  const [storage, semaphore] = [new AsyncLocalStorage(), new rillgate.Semaphore(1)];
  const whose = semaphore.wrap(() => storage.getStore());
  const names = ['a', 'b', 'c'];
  assert.deepEqual(await Promise.all(names.map((name) => storage.run(name, whose))), names);
});

test('nothing keeps the process alive once nothing waits', async (t) => {
  async function main({ Budget, CircuitBreaker, Limiter, Semaphore, throttle }, options) {
    const [limiter, semaphore] = [new Limiter('1/day', options), new Semaphore(1, options)];
    limiter.tryAcquire();
    limiter.pause('a', 1e9);
    globalThis.held = [semaphore.tryAcquire(), new Budget({ a: '1/day' }).tryAcquire({ a: 1 })];
    await new CircuitBreaker({ timeoutMs: 1e9 }).call(() => new Promise(setImmediate));
    await semaphore.acquire(undefined, { timeoutMs: 5 }).catch(() => {});

    const stop = new AbortController();
    limiter.acquire(undefined, { signal: stop.signal, timeoutMs: 1e9 }).catch(() => {});
    const stream = throttle(limiter).end('bytes');
    await new Promise(setImmediate);
    stop.abort();
    stream.destroy();

    // It fires only if something else holds the loop.
    setTimeout(() => console.log('still alive'), 2000).unref();
    console.log('done');
  }
  for (const options of [{}, { store: newStore(t), name: 'a' }]) {
    assert.equal(await inProcess(main, options), 'done');
  }
});

test('the process stays alive for a turn, a permit and a timeout, through collections', async () => {
  async function main({ CircuitBreaker, Limiter, Semaphore }) {
    setInterval(globalThis.gc, 20).unref();
    await new Limiter('10/s', { burst: 1, startEmpty: true }).acquire();
    const semaphore = new Semaphore(0);
    setTimeout(() => semaphore.resize(1), 100).unref();
    await semaphore.acquire();
    await new CircuitBreaker({ timeoutMs: 100, fallback() {} }).call(() => new Promise(() => {}));
    console.log('done');
  }
  assert.equal(await inProcess(main), 'done');
});

test('the process can exit with calls waiting', async (t) => {
  function main({ Limiter, Semaphore }, store) {
    const limiter = new Limiter('5000/s', { burst: 1 });
    for (let count = 0; count < 5000; count++) limiter.acquire();
    new Semaphore(0, { store, name: 'a' }).acquire();
    setTimeout(() => process.exit(), 30);
  }
  assert.equal(await inProcess(main, newStore(t)), '');
});
