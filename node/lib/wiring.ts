/** A breaker's options, and how a call runs behind it. */

import { Answer, At, Verdict, addon, board, end, hot, own } from './addon';
import { type StateChange, announce, listen } from './changes';
import { type Key, checkCount, checkFunction, checkTime, ofType } from './check';
import { CallTimeout, ConfigError, StoreUnavailable } from './errors';
import { SETUP, type StoreOptions, read } from './options';
import { Semaphore } from './semaphore';
import { configured, rejection } from './translate';
import { later } from './twins';
import { abandon, wakeSoon, watch } from './waiting';

/** A breaker trips on whichever of its conditions holds first. `null` switches one off. */
export interface BreakerOptions<Fallback = never> extends StoreOptions {
  /** Trips when at least this share of the window's calls failed. The default is 0.5. */
  failureRate?: number | null | undefined;
  /** Trips when this many of the window's calls failed. It is off by default. */
  failureCount?: number | null | undefined;
  /** Trips when this many calls fail in a row. The default is 20. */
  consecutiveFailures?: number | null | undefined;
  /** Trips when at least this share of the window's calls took longer than `slowAfterMs`. */
  slowRate?: number | undefined;
  slowAfterMs?: number | undefined;
  /** How many calls the window must hold before it is judged. The default is 20. */
  minCalls?: number | undefined;
  /** How far back calls count. The default is 10 s. */
  windowMs?: number | undefined;
  /** How long every call is refused after a trip. The default is 5 s. */
  openForMs?: number | undefined;
  /** How many calls are then let through, all of which must succeed. The default is 1. */
  probes?: number | undefined;
  /** How long a probe may go without a result before another is admitted. The default is 30 s. */
  probeTimeoutMs?: number | undefined;
  /** A call that takes longer has failed, and rejects with `CallTimeout`. Its work is not stopped. */
  timeoutMs?: number | undefined;
  /** Each call holds one of its permits, and is rejected at once if none is free. */
  concurrency?: Semaphore | undefined;
  /** Stands in for a call that is rejected or fails. It gets the error and the call's arguments. */
  fallback?(this: void, error: unknown, ...args: unknown[]): Fallback;
  /** Says which errors tell nothing of the service. They are thrown, with no fallback. */
  ignore?(this: void, error: unknown): boolean;
  /** Says which results count as failures. They are returned all the same. */
  isFailure?(this: void, result: unknown): boolean;
  /** Hears of each change of state that this object makes. */
  onChange?(this: void, change: StateChange): void;
}

/** Minus infinity means off to the addon, so a negative share goes as 0, which it refuses. */
const orOff =
  (check: (what: string, value: unknown) => number) => (what: string, value: unknown) =>
    value === null ? -Infinity : Math.max(check(what, value), 0);

const CONDITIONS = {
  failureRate: orOff(ofType('number')),
  failureCount: orOff(checkCount),
  consecutiveFailures: orOff(checkCount),
  slowRate: ofType('number'),
  slowAfterMs: checkTime,
  minCalls: checkCount,
  windowMs: checkTime,
  openForMs: checkTime,
  probes: checkCount,
  probeTimeoutMs: checkTime,
  timeoutMs: checkTime,
  concurrency: Semaphore.id,
  fallback: checkFunction,
  ignore: checkFunction,
  isFailure: checkFunction,
  onChange: checkFunction,
};

type Work = (...args: never[]) => unknown;

const { admit, record } = hot;
const numbers = board;

/**
 * What a breaker's circuits share.
 * @internal
 */
export class Wiring<Fallback> {
  readonly id: number;
  readonly options: BreakerOptions<Fallback>;
  /** Whether the circuits are on Redis, and whether either they or the permits are. */
  readonly isRemote: boolean;
  readonly needsServer: boolean;
  /** Whether a call needs only a ticket, and no native object. */
  readonly isPlain: boolean;

  constructor(options: BreakerOptions<Fallback>) {
    const given = read(options, { ...CONDITIONS, ...SETUP });
    if ((given.slowRate === undefined) !== (given.slowAfterMs === undefined)) {
      throw new ConfigError('slowAfterMs and slowRate go together: write both, or neither');
    }
    const { timeoutMs, fallback, ignore, isFailure, onChange } = options;
    this.options = { timeoutMs, fallback, ignore, isFailure, onChange };
    const listener = onChange && listen(this.options);
    this.id = own(
      this,
      configured(() => addon.openBreaker({ ...given, listener }, given)),
    );
    const { concurrency, slowRate } = given;
    this.isRemote = addon.isRemote(this.id);
    this.needsServer = this.isRemote || (concurrency !== undefined && addon.isRemote(concurrency));
    this.isPlain = !this.isRemote && (timeoutMs ?? concurrency ?? slowRate) === undefined;
  }

  /** Begins a call that needs no server, and returns its number or else what `refuse` makes of the board. */
  begin<Refusal>(key: Key, isPlain: boolean, refuse: () => Refusal): number | Refusal {
    numbers[At.Id] = this.id;
    if (!isPlain) hot.begin(key);
    else if (key === undefined) admit();
    else admit(key);
    const begun = numbers[At.Answer] === Answer.Admitted ? numbers[At.Id] : refuse();
    announce();
    return begun;
  }

  /** Ends a call, and says whether it counted as a failure. */
  end(key: Key, id: number, verdict: Verdict): boolean {
    if (this.isPlain) {
      numbers[At.Id] = this.id;
      numbers[At.Cost] = id;
      numbers[At.Verb] = verdict;
      if (key === undefined) record();
      else record(key);
    } else {
      end(id, verdict);
      wakeSoon();
    }
    const hasFailed = numbers[At.Verb] === Verdict.Failure;
    announce();
    return hasFailed;
  }

  /** For an attempt, which by keeping this keeps the listener. */
  readonly announce = announce;

  run(key: Key, fn: Work, self: unknown, args: unknown[]): Promise<unknown> {
    if (this.needsServer) return this.runLater(key, fn, self, args);
    const id = this.begin(key, this.isPlain, rejection);
    return typeof id === 'number' ? this.see(key, id, fn, self, args) : this.fallBack(id, args);
  }

  private runLater(key: Key, fn: Work, self: unknown, args: unknown[]): Promise<unknown> {
    return later(addon.begin(this.id, key)).then(
      (id) => this.see(key, id, fn, self, args),
      (error: unknown) => {
        // A wrong password must be seen, and says nothing of the service.
        if (error instanceof StoreUnavailable) throw error;
        return this.fallBack(error, args);
      },
    );
  }

  /** Sees a call through that has been admitted. */
  private see(key: Key, id: number, fn: Work, self: unknown, args: unknown[]): Promise<unknown> {
    let work: Promise<unknown>;
    try {
      work = Promise.resolve(args.length > 0 ? Reflect.apply(fn, self, args) : fn.call(self));
    } catch (error) {
      work = Promise.reject(error as Error);
    }
    if (this.options.timeoutMs !== undefined) work = until(id, work);
    return work.then(
      (result) => {
        this.judge(key, id, this.options.isFailure, result, Verdict.Failure, Verdict.Success);
        return result;
      },
      (error: unknown) => {
        const ignore = error instanceof CallTimeout ? undefined : this.options.ignore;
        if (!this.judge(key, id, ignore, error, Verdict.Ignored, Verdict.Failure)) throw error;
        return this.fallBack(error, args);
      },
    );
  }

  /** Ends a call by whether `test` holds of its outcome. If the test throws, the call is ignored. */
  private judge(
    key: Key,
    id: number,
    test: ((outcome: unknown) => boolean) | undefined,
    outcome: unknown,
    yes: Verdict,
    no: Verdict,
  ): boolean {
    let verdict = no;
    try {
      if (test?.(outcome)) verdict = yes;
    } catch (error) {
      this.end(key, id, Verdict.Ignored);
      throw error;
    }
    return this.end(key, id, verdict);
  }

  private async fallBack(error: unknown, args: unknown[]): Promise<unknown> {
    const { fallback } = this.options;
    if (!fallback) throw error;
    return await fallback(error, ...args);
  }
}

/** What `work` settles with, or a `CallTimeout` if the call's time is up first. */
function until(id: number, work: Promise<unknown>): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const expiry = addon.waitExpiry(id);
    const expire = () => {
      reject(new CallTimeout('the call timed out'));
    };
    const stop = () => {
      abandon(expiry, expire);
    };
    watch(expiry, expire);
    work.then(stop, stop);
    work.then(resolve, reject);
  });
}
