/** A limiter's options and statistics. */

import { checkCount, checkText, checkTime, ofType } from './check';
import type { StoreOptions } from './options';

export type Algorithm =
  | 'sliding_window'
  | 'sliding_log'
  | 'sliding_counter'
  | 'fixed_window'
  | 'token_bucket'
  | 'leaky_bucket'
  | 'smooth_bursty'
  | 'smooth_warming_up';

/** How a rate is enforced. An option that the algorithm does not use is an error. */
export interface LimitOptions {
  /** By default a token bucket if there is a burst or a fraction, and otherwise a sliding window. */
  algorithm?: Algorithm | undefined;
  /** What a token bucket holds (by default the count), or a smooth bursty limiter stores. */
  burst?: number | undefined;
  /** Whether a token bucket is empty when it is made. */
  startEmpty?: boolean | undefined;
  /** How many parts a sliding window or counter divides its period into. The default is 10. */
  buckets?: number | undefined;
  /** How many units a call may wait behind on a leaky bucket. By default, any number. */
  queue?: number | undefined;
  /** How long a limiter that warms up takes to reach its rate. It has no default. */
  warmupMs?: number | undefined;
  /** How many times slower that limiter is when cold. The default is 3. */
  coldFactor?: number | undefined;
}

export interface LimiterOptions extends LimitOptions, StoreOptions {
  /**
   * On Redis, shares each key's bucket with a Spring Cloud Gateway of this version, such as `'4.3'`. The
   * rate is its `replenishRate`, the burst its `burstCapacity`, and the name its route's id.
   */
  springGateway?: string | undefined;
}

export interface ReserveOptions {
  /** What the call weighs. The default is 1. */
  cost?: number | undefined;
  /** By default a turn may be any time away. */
  maxWaitMs?: number | undefined;
}

/** What a limiter holds. */
export interface Stats {
  /** How many keys have usage that has not drained. */
  keys: number;
  /** How many keys are paused by name. */
  pausedKeys: number;
  /** How many calls are waiting in this process. */
  waiters: number;
  /** How many slots the largest table has grown to. */
  slots: number;
  /** How much native memory is allocated. */
  bytes: number;
  /** How many decisions were made without Redis, or for a key that found the table full. */
  degraded: number;
  /** Whether its last request to Redis failed. */
  storeDown: boolean;
}

/** @internal */
export const LIMIT = {
  algorithm: checkText,
  burst: checkCount,
  startEmpty: ofType('boolean'),
  buckets: checkCount,
  queue: checkCount,
  warmupMs: checkTime,
  coldFactor: ofType('number'),
};
