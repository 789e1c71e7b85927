/** Rate limits. */

import { Answer, At, Verb, addon, board, hot, own } from './addon';
import {
  type Key,
  checkCount,
  checkFunction,
  checkKey,
  checkNames,
  checkText,
  checkTime,
  ofType,
  wrongKey,
  wrongType,
} from './check';
import { type Decision, decided } from './decision';
import { SETUP, type StoreOptions, read } from './options';
import { configured } from './translate';
import {
  type AcquireOptions,
  type WaitOptions,
  type WrapOptions,
  checkWait,
  checkWaitOptions,
  resolve,
  wait,
  wakeSoon,
} from './waiting';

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

export interface LimiterOptions extends LimitOptions, StoreOptions {}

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
  /** How many decisions were made for a key that found the table full. */
  degraded: number;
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

// Read once, so that the compiler can see which function each call goes to.
const { tryAcquire, tryAcquireKey, decide } = hot;
const numbers = board;

/**
 * One or more rate limits, such as `'100/minute; 5000/day'`, applied to each key separately. By default
 * that means never more than 100 in any minute.
 */
export class Limiter {
  readonly #id: number;

  constructor(rate: string, options: LimiterOptions = {}) {
    const given = { ...read(options, { ...LIMIT, ...SETUP }), rate: checkText('rate', rate) };
    this.#id = own(
      this,
      configured(() => addon.openLimiter(given, given)),
    );
  }

  /** @internal */
  static id(limiter: unknown): number {
    if (limiter instanceof Limiter) return limiter.#id;
    throw wrongType('limiter', 'a Limiter', limiter);
  }

  /** Takes the cost if every limit has room, and says whether it did. It is the fastest call. */
  tryAcquire(key?: string, cost = 1): boolean {
    numbers[At.Id] = this.#id;
    numbers[At.Cost] = cost === 1 ? 1 : checkCount('cost', cost);
    if (typeof key === 'string') tryAcquireKey(key);
    else if ((key as unknown) === undefined) tryAcquire();
    else throw wrongKey(key);
    return numbers[At.Answer] === Answer.Admitted;
  }

  /** Takes the cost if every limit has room, and says where the key stands. */
  decide(key?: string, cost = 1): Decision {
    return this.#decide(Verb.Decide, key, cost);
  }

  /** Says whether the cost would fit, and takes nothing. */
  peek(key?: string, cost = 1): Decision {
    return this.#decide(Verb.Peek, key, cost);
  }

  /** Takes the cost whether or not it fits, which may leave a debt. */
  charge(key?: string, cost = 1): Decision {
    return this.#decide(Verb.Charge, key, cost);
  }

  /**
   * Books the first free turn, unless it is more than `maxWaitMs` away. If it is allowed, sleep for its
   * `waitMs` and then go. Windows take no reservations.
   */
  reserve(
    key?: string,
    options: { cost?: number | undefined; maxWaitMs?: number | undefined } = {},
  ): Decision {
    checkNames(options, ['cost', 'maxWaitMs']);
    const { cost = 1, maxWaitMs = Infinity } = options;
    numbers[At.Wait] = checkTime('maxWaitMs', maxWaitMs);
    return configured(() => this.#decide(Verb.Reserve, key, cost));
  }

  /**
   * Waits for its turn, in order of arrival, and takes the cost. It rejects with `RateLimited` at the
   * timeout, and with `CostTooLarge` at once if no wait would do.
   */
  async acquire(key?: string, options?: AcquireOptions): Promise<Decision> {
    const timeout = options === undefined ? Infinity : checkWait(options, 'cost');
    const { cost = 1, signal } = options ?? {};
    const decision = this.#decide(Verb.Decide, key, cost);
    if (decision.allowed) return decision;
    return wait(addon.waitTurn(this.#id, key, cost, timeout), signal, (it) => decided(it, this));
  }

  /** A function that waits for its turn and then calls `fn`. It always returns a promise. */
  wrap<This, Args extends unknown[], Result>(
    fn: (this: This, ...args: Args) => Result,
    options: NoInfer<WrapOptions<Args>> = {},
  ): (this: This, ...args: Args) => Promise<Awaited<Result>> {
    checkFunction('fn', fn);
    checkWaitOptions(options, 'key', 'cost');
    const { key, cost, ...waiting } = options;
    const acquire = this.acquire.bind(this);
    return async function (...args): Promise<Awaited<Result>> {
      await acquire(resolve(key, this, args), { ...waiting, cost: resolve(cost, this, args) });
      return await fn.apply(this, args);
    };
  }

  /** This limiter with a key filled in, for `decideAll`. */
  key(key: string | undefined): Call {
    return new Call(this, key, 1);
  }

  /** This limiter with a cost filled in. */
  cost(cost: number): Call {
    return new Call(this, undefined, cost);
  }

  /** Refuses a key, or with `undefined` every key, as after an upstream 429. A pause only extends. */
  pause(key: string | undefined, ms: number): void {
    addon.pause(this.#id, checkKey(key), checkTime('a pause', ms));
  }

  /** Forgets what a key has used, and ends its pause. */
  reset(key?: string): void {
    addon.reset(this.#id, checkKey(key));
    wakeSoon();
  }

  /** Forgets what every key has used, and ends every pause. */
  clear(): void {
    addon.clear(this.#id);
    wakeSoon();
  }

  /** The rate that is in force. */
  get rate(): string {
    return addon.rate(this.#id);
  }

  /**
   * Changes the rate, and keeps what each key has used. A burst that was given stays, and one that was
   * not follows the rate.
   */
  setRate(rate: string, options: { burst?: number | undefined } = {}): void {
    const { burst } = read(options, { burst: checkCount });
    configured(() => {
      addon.setRate(this.#id, checkText('rate', rate), burst);
    });
    wakeSoon();
  }

  /** Counts what the limiter holds. This reads every slot. */
  stats(): Stats {
    return addon.stats(this.#id);
  }

  #decide(verb: Verb, key: Key, cost: number): Decision {
    numbers[At.Id] = this.#id;
    numbers[At.Cost] = checkCount('cost', cost);
    numbers[At.Verb] = verb;
    return decided(decide(checkKey(key)), this);
  }
}

/** A limiter, a key and a cost. Its calls are the limiter's. */
export class Call {
  readonly #limiter: Limiter;
  readonly #key: Key;
  readonly #cost: number;

  /** @internal */
  constructor(limiter: Limiter, key: Key, cost: number) {
    this.#limiter = limiter;
    this.#key = checkKey(key);
    this.#cost = checkCount('cost', cost);
  }

  /** @internal */
  static parts(this: void, call: unknown): [Limiter, Key, number] {
    if (call instanceof Call) return [call.#limiter, call.#key, call.#cost];
    if (call instanceof Limiter) return [call, undefined, 1];
    throw wrongType('each call', 'a Limiter, or its key(...) or cost(...)', call);
  }

  key(key: string | undefined): Call {
    return new Call(this.#limiter, key, this.#cost);
  }

  cost(cost: number): Call {
    return new Call(this.#limiter, this.#key, cost);
  }

  tryAcquire(): boolean {
    return this.#limiter.tryAcquire(this.#key, this.#cost);
  }

  decide(): Decision {
    return this.#limiter.decide(this.#key, this.#cost);
  }

  peek(): Decision {
    return this.#limiter.peek(this.#key, this.#cost);
  }

  async acquire(options: WaitOptions = {}): Promise<Decision> {
    checkWaitOptions(options);
    return this.#limiter.acquire(this.#key, { ...options, cost: this.#cost });
  }
}

/**
 * Decides several calls as one, such as `users.key(user)` and `addresses.key(ip)`: all are charged, or
 * none is.
 */
export function decideAll(...calls: (Call | Limiter)[]): Decision {
  const parts = calls.map(Call.parts);
  return decided(
    addon.decideAll(parts.map(([it, key, cost]) => [Limiter.id(it), key, cost])),
    parts,
  );
}
