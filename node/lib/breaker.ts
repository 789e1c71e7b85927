/** Circuit breakers, and calls guarded by them. */

import { Answer, At, Verdict, addon, board, end, hot, own } from './addon';
import {
  type Key,
  MAKER,
  checkCount,
  checkFunction,
  checkKey,
  checkNames,
  checkTime,
  ofType,
  wrongType,
} from './check';
import { CallTimeout, ConfigError } from './errors';
import { Held } from './held';
import { SETUP, type StoreOptions, read } from './options';
import { Semaphore } from './semaphore';
import { configured, rejection } from './translate';
import { type Term, resolve, wakeSoon, watch } from './waiting';

const STATES = ['closed', 'open', 'half_open'] as const;

export type CircuitState = (typeof STATES)[number];

export interface StateChange {
  key: string | undefined;
  from: CircuitState;
  to: CircuitState;
}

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

const { admit, record } = hot;
const numbers = board;

/** What a breaker's circuits share. */
class Wiring<Fallback> {
  readonly id: number;
  readonly options: BreakerOptions<Fallback>;
  /** Whether a call needs only a ticket, and no native object. */
  readonly isPlain: boolean;

  constructor(options: BreakerOptions<Fallback>) {
    const given = read(options, { ...CONDITIONS, ...SETUP });
    if ((given.slowRate === undefined) !== (given.slowAfterMs === undefined)) {
      throw new ConfigError('slowAfterMs and slowRate go together: write both, or neither');
    }
    const { timeoutMs, fallback, ignore, isFailure, onChange } = options;
    this.id = own(
      this,
      configured(() => addon.openBreaker({ ...given, isHeard: !!onChange }, given)),
    );
    this.options = { timeoutMs, fallback, ignore, isFailure, onChange };
    this.isPlain = (timeoutMs ?? given.concurrency ?? given.slowRate) === undefined;
  }

  /** Begins a call, and returns its number or else what `refuse` makes of the board. */
  begin<Refusal>(key: Key, isPlain: boolean, refuse: () => Refusal): number | Refusal {
    numbers[At.Id] = this.id;
    if (!isPlain) hot.begin(key);
    else if (key === undefined) admit();
    else admit(key);
    const begun = numbers[At.Answer] === Answer.Admitted ? numbers[At.Id] : refuse();
    this.announce(key);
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
    this.announce(key);
    return hasFailed;
  }

  /** Tells the listener of the change that is on the board. Its errors are not the call's. */
  announce(key: Key): void {
    const change = numbers[At.Change] - 1;
    if (change < 0) return;
    try {
      this.options.onChange?.({
        key,
        from: STATES[Math.floor(change / 3)],
        to: STATES[change % 3],
      });
    } catch (error) {
      process.emitWarning(error instanceof Error ? error : String(error));
    }
  }

  run(
    key: Key,
    fn: (...args: never[]) => unknown,
    self: unknown,
    args: unknown[],
  ): Promise<unknown> {
    const id = this.begin(key, this.isPlain, rejection);
    if (typeof id !== 'number') return this.fallBack(id, args);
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
    const abandon = watch(addon.waitExpiry(id), () => {
      reject(new CallTimeout('the call timed out'));
    });
    work.then(abandon, abandon);
    work.then(resolve, reject);
  });
}

/** A call that a breaker has admitted. Say how it ended: only the first word counts, and `using` ignores it. */
export class Attempt extends Held implements Disposable {
  readonly #announce: () => void;

  constructor(maker: typeof MAKER, id: number, announce: () => void) {
    super(maker, id);
    this.#announce = announce;
  }

  /** The service did its job. */
  succeed(): void {
    this.end(Verdict.Success);
  }

  [Symbol.dispose](): void {
    this.ignore();
  }

  /** @internal */
  protected override end(verdict: Verdict): boolean {
    const hasEnded = super.end(verdict);
    if (hasEnded) this.#announce();
    return hasEnded;
  }
}

/** One key of a breaker. */
export class Circuit<Fallback = never> {
  readonly #wiring: Wiring<Fallback>;
  readonly #key: Key;

  /** @internal */
  constructor(wiring: Wiring<Fallback>, key: Key) {
    this.#wiring = wiring;
    this.#key = checkKey(key);
  }

  /** The circuit of `key`. */
  key(key: string | undefined): Circuit<Fallback> {
    return new Circuit(this.#wiring, key);
  }

  /** A circuit whose open time is up is half open. */
  get state(): CircuitState {
    return STATES[addon.state(this.#wiring.id, this.#key)];
  }

  /** Admits a call, unless the circuit is open or has all its probes out. */
  tryAcquire(key: string | undefined = this.#key): Attempt | null {
    const id = this.#wiring.begin(checkKey(key), false, () => null);
    if (id === null) return null;
    return new Attempt(MAKER, id, () => {
      this.#wiring.announce(key);
    });
  }

  /** Calls `fn` if the circuit admits it, and otherwise rejects with `CircuitOpen` or falls back. */
  call<Args extends unknown[], Result>(
    fn: (...args: Args) => Result,
    ...args: Args
  ): Promise<Awaited<Result | Fallback>> {
    if (typeof fn !== 'function') return Promise.reject(wrongType('fn', 'a function', fn));
    return this.#wiring.run(this.#key, fn, undefined, args) as Promise<Awaited<Result | Fallback>>;
  }

  /** A function that makes each call of `fn` behind this circuit, or behind that of `key`. */
  wrap<This, Args extends unknown[], Result>(
    fn: (this: This, ...args: Args) => Result,
    options: { key?: NoInfer<Term<Key, Args>> } = {},
  ): (this: This, ...args: Args) => Promise<Awaited<Result | Fallback>> {
    checkFunction('fn', fn);
    checkNames(options, ['key']);
    const { key = this.#key } = options;
    const wiring = this.#wiring;
    return function (...args) {
      try {
        const running = wiring.run(checkKey(resolve(key, this, args)), fn, this, args);
        return running as Promise<Awaited<Result | Fallback>>;
      } catch (error) {
        return Promise.reject(error as Error);
      }
    };
  }

  /** Refuses every call until the circuit is forced closed or reset. */
  forceOpen(): void {
    this.#force(true);
  }

  /** Admits every call, and counts none, until the circuit is forced open or reset. */
  forceClosed(): void {
    this.#force(false);
  }

  /** Closes the circuit with an empty window, and ends any forcing. */
  reset(): void {
    this.#force(undefined);
  }

  #force(isOpen: boolean | undefined): void {
    configured(() => {
      addon.force(this.#wiring.id, this.#key, isOpen);
    });
    this.#wiring.announce(this.#key);
  }
}

/**
 * Stops calling a service that is failing, for each key separately. By default it opens for 5 s when
 * half of at least 20 calls in 10 s have failed, or 20 in a row.
 */
export class CircuitBreaker<Fallback = never> extends Circuit<Fallback> {
  constructor(options: BreakerOptions<Fallback> = {}) {
    super(new Wiring(options), undefined);
  }
}
