/** A store for express-rate-limit. */

import { At, addon, board, hot, own } from '../addon';
import { checkTime } from '../check';
import { ConfigError } from '../errors';
import { SETUP, type StoreOptions, read, setting } from '../options';
import { configured } from '../translate';

/** The calls of `node/src/tally.rs`. */
const enum Count {
  Add,
  Get,
  Subtract,
  Reset,
  Clear,
}

export interface CountOptions extends Pick<StoreOptions, 'name' | 'maxKeys' | 'clock'> {
  /** `'shm://NAMESPACE'` for the workers of a host, or `'memory'` for one process. */
  store: string;
}

/** Where a key stands. */
export interface Hits {
  totalHits: number;
  resetTime: Date;
}

const { store, name, maxKeys, clock } = SETUP;

/**
 * Keeps express-rate-limit's counts in shared memory. As in its own store, a key's window starts at its
 * first hit. Each limiter needs a store of its own, with a name of its own.
 */
export class Store {
  /** These two tell express-rate-limit which stores count the same keys. */
  readonly localKeys: boolean;
  readonly prefix: string;

  readonly #options: CountOptions;
  #id = -1;
  /** express-rate-limit only logs what `init` throws, so each later call throws it again. */
  #error: unknown = new ConfigError('this Store is not in use: give it to express-rate-limit');

  constructor(options: CountOptions) {
    const given = read(options, { store, name, maxKeys, clock });
    if (given.store === undefined) {
      throw new ConfigError(
        'store is required: write "shm://NAMESPACE" for the workers of a host, or "memory" for one process',
      );
    }
    this.#options = { ...options };
    this.localKeys = given.store === 'memory';
    this.prefix = `${given.store}/${given.name ?? ''}:`;
  }

  /** Opens the counts. express-rate-limit calls this. */
  init(options: { windowMs: number }): void {
    try {
      const period = setting('windowMs', options.windowMs, checkTime);
      const open = () => addon.openTally(period, read(this.#options, SETUP));
      this.#id = own(this, configured(open));
    } catch (error) {
      this.#error = error;
      throw error;
    }
  }

  increment(key: string): Hits {
    this.#count(Count.Add, key);
    return hits();
  }

  /** Where a key stands, if its window is running. */
  get(key: string): Hits | undefined {
    this.#count(Count.Get, key);
    return board[At.ResetAfter] > 0 ? hits() : undefined;
  }

  decrement(key: string): void {
    this.#count(Count.Subtract, key);
  }

  resetKey(key: string): void {
    this.#count(Count.Reset, key);
  }

  resetAll(): void {
    this.#count(Count.Clear, '');
  }

  /** A key generator may return anything. */
  #count(verb: Count, key: unknown): void {
    if (this.#id < 0) throw this.#error;
    const text = String(key);
    board[At.Id] = this.#id;
    board[At.Verb] = verb;
    hot.count(text);
  }
}

function hits(): Hits {
  return { totalHits: board[At.Cost], resetTime: new Date(Date.now() + board[At.ResetAfter]) };
}
