/** A clock for tests. */

import { addon, own } from './addon';
import { checkCount, checkTime, wrongType } from './check';
import { wakeSoon } from './waiting';

function checkNanoseconds(time: number | bigint): bigint {
  const isInRange = typeof time === 'bigint' && BigInt.asUintN(63, time) === time;
  return isInRange
    ? time
    : BigInt(checkCount('nanoseconds', typeof time === 'bigint' ? Number(time) : time));
}

/**
 * A clock for tests, which starts at zero and moves only when told to. Pass it as `clock`. Moving it
 * wakes the waiters whose time has come.
 */
export class ManualClock {
  readonly #id = own(this, addon.openClock());

  /** @internal */
  static id(this: void, what: string, clock: unknown): number {
    if (clock instanceof ManualClock) return clock.#id;
    throw wrongType(what, 'a ManualClock', clock);
  }

  /** The milliseconds since zero. */
  now(): number {
    return Number(this.nowNs()) / 1e6;
  }

  /** The nanoseconds since zero. */
  nowNs(): bigint {
    return addon.now(this.#id);
  }

  /** Moves the clock forward. */
  advance(ms: number): void {
    this.#move(checkTime('a time', ms), false);
  }

  /** Moves the clock forward by a whole number of nanoseconds. */
  advanceNs(ns: number | bigint): void {
    this.#move(checkNanoseconds(ns), false);
  }

  /** Puts the clock at a time since zero, which may be earlier than it shows. */
  set(ms: number): void {
    this.#move(checkTime('a time', ms), true);
  }

  /** The same, in nanoseconds. */
  setNs(ns: number | bigint): void {
    this.#move(checkNanoseconds(ns), true);
  }

  #move(time: number | bigint, isFromZero: boolean): void {
    addon.moveClock(this.#id, time, isFromZero);
    wakeSoon();
  }
}
