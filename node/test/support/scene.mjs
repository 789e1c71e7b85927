// What the tests share: stores, clocks, and ways to watch a promise.

import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { setImmediate, setTimeout } from 'node:timers/promises';

import { Limiter, ManualClock, removeStore } from 'rillgate';

/** A shared store of the test's own, which is removed after it. */
export function newStore(t) {
  const store = `shm://test-node-${randomUUID()}`;
  t.after(() => removeStore(store));
  return store;
}

/** A limiter on a clock of its own. */
export function manual(rate, options = {}) {
  const clock = new ManualClock();
  return { clock, limiter: new Limiter(rate, { ...options, clock }) };
}

export const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** How many of `count` tries are admitted. */
export const admitted = (count, attempt) => times(count, attempt).filter(Boolean).length;

/** Lets all that is ready run. */
export const turn = () => setImmediate();

/** An object that gains `value` or `error` when `promise` settles, and `at` on `clock`. */
export function observe(promise, clock) {
  const seen = { state: 'waiting' };
  promise.then(
    (value) => Object.assign(seen, { state: 'done', value, at: clock?.now() }),
    (error) => Object.assign(seen, { state: 'failed', error, at: clock?.now() }),
  );
  return seen;
}

/** Moves a clock on by `ms` in steps, and lets the waiters run after each. */
export async function pass(clock, ms, step = ms) {
  await turn();
  for (let passed = 0; passed < ms; passed += step) {
    clock.advance(step);
    await turn();
  }
}

/** Waits for what another thread or process is to bring about. */
export async function eventually(holds) {
  for (let tries = 0; !(await holds()); tries++) {
    assert.ok(tries < 6000, `never came true: ${holds}`);
    await setTimeout(5);
  }
}

/** Whole numbers below a bound, the same in every run. */
export function seeded(seed) {
  return (bound) => (seed = (seed * 48271) % 2147483647) % bound;
}
