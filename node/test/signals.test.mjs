import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { describe, test } from 'node:test';

import { Budget, ManualClock, Semaphore } from 'rillgate';

import { manual, observe, times, turn } from './support/scene.mjs';

/** Things with room for one call, which has been taken. `free` gives it back. */
const FULL = {
  'a window': () => fullLimiter({}),
  'a bucket': () => fullLimiter({ burst: 1 }),
  'a semaphore'() {
    const semaphore = new Semaphore(1, { clock: new ManualClock() });
    const permit = semaphore.tryAcquire();
    return {
      acquire: (options) => semaphore.acquire(undefined, options),
      wrapped: (options) => semaphore.wrap(assert.fail, options),
      free: () => permit.release(),
      standing: () => ({ room: semaphore.available(), waiters: semaphore.waiters }),
    };
  },
  'a budget'() {
    const budget = new Budget({ calls: '1/day' }, { concurrency: 1, clock: new ManualClock() });
    const grant = budget.tryAcquire({ calls: 1 });
    return {
      acquire: (options) => budget.acquire({ calls: 1 }, options),
      wrapped: (options) => budget.wrap(assert.fail, { costs: { calls: 1 }, ...options }),
      free: () => grant.refund(),
      standing: () => ({
        room: budget.remaining().calls - budget.inFlight(),
        waiters: budget.waiters,
      }),
    };
  },
};

function fullLimiter(options) {
  const { limiter } = manual('1/day', options);
  const decision = limiter.decide();
  return {
    acquire: (options) => limiter.acquire(undefined, options),
    wrapped: (options) => limiter.wrap(assert.fail, options),
    free: () => decision.refund(),
    standing: () => ({ room: limiter.peek().remaining, waiters: limiter.stats().waiters }),
  };
}

const UNTOUCHED = { room: 1, waiters: 0 };

for (const [name, make] of Object.entries(FULL)) {
  describe(name, () => {
    const reason = new Error('never mind');
    const isReason = (error) => error === reason;

    test('refuses a signal that has already aborted, though there is room', async () => {
      const { acquire, wrapped, free, standing } = make();
      free();
      const signal = AbortSignal.abort(reason);
      await assert.rejects(acquire({ signal }), isReason);
      await assert.rejects(wrapped({ signal })(), isReason);
      assert.deepEqual(standing(), UNTOUCHED);
    });

    test('keeps nothing of a waiter that is aborted, and serves the next', async () => {
      const [{ acquire, wrapped, free }, stop] = [make(), new AbortController()];
      const { signal } = stop;
      const waiters = [acquire({ signal }), wrapped({ signal })(), acquire()].map((it) =>
        observe(it),
      );
      await turn();
      stop.abort(reason);
      free();
      await turn();
      assert.deepEqual(
        waiters.map((it) => it.error ?? it.state),
        [reason, reason, 'done'],
      );
    });

    test('takes back a turn that came just before the abort', async () => {
      const [{ acquire, free, standing }, stop] = [make(), new AbortController()];
      const waiters = times(3, () => acquire({ signal: stop.signal }));
      free();
      stop.abort(reason);
      await Promise.all(waiters.map((it) => assert.rejects(it, isReason)));
      assert.deepEqual(standing(), UNTOUCHED);
    });

    test('either admits or charges nothing, at whichever microtask the abort comes', async () => {
      const outcomes = new Set();
      for (let delay = 0; delay < 8; delay++) {
        const [{ acquire, free, standing }, stop] = [make(), new AbortController()];
        const waiter = observe(acquire({ signal: stop.signal }));
        free();
        for (let tick = 0; tick < delay; tick++) await null;
        stop.abort(reason);
        await turn();
        assert.equal(standing().room > 0, waiter.state === 'failed');
        outcomes.add(waiter.state);
      }
      assert.deepEqual([...outcomes], ['failed', 'done']);
    });

    test('hears an abort whose other listeners stop it, and come back in', async () => {
      const [{ acquire, free }, stop] = [make(), new AbortController()];
      let inner;
      stop.signal.addEventListener('abort', (event) => {
        event.stopImmediatePropagation();
        free();
        inner = acquire();
      });
      const outer = acquire({ signal: stop.signal });
      stop.abort(reason);
      await assert.rejects(outer, isReason);
      await inner;
    });

    test('listens once for many waiters, and not after the last has ended', async () => {
      const [{ acquire, free }, stop] = [make(), new AbortController()];
      const listeners = () => getEventListeners(stop.signal, 'abort').length;
      const first = acquire({ signal: stop.signal });
      await assert.rejects(acquire({ signal: stop.signal, timeoutMs: 0 }), { code: /LIMITED$/ });
      free();
      await first;
      assert.equal(listeners(), 0);

      const rest = times(100, () => acquire({ signal: stop.signal }));
      const during = listeners();
      stop.abort(reason);
      await Promise.all(rest.map((it) => assert.rejects(it, isReason)));
      assert.deepEqual([during, listeners()], [1, 0]);
    });
  });
}
