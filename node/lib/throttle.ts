/** A stream that holds bytes to a rate. */

import { Transform, type TransformCallback } from 'node:stream';

import { addon } from './addon';
import { type Key, checkKey, checkNames } from './check';
import { CostTooLarge } from './errors';
import { Limiter } from './limiter';

class Throttle extends Transform {
  readonly #limiter: Limiter;
  readonly #id: number;
  readonly #key: Key;
  readonly #destroyed = new AbortController();
  /** Whether the reader has room. Bytes that were paid for before it had would reach it in a burst. */
  #isWanted = true;
  #resume: (() => void) | undefined;

  constructor(limiter: Limiter, key: Key) {
    super();
    this.#limiter = limiter;
    this.#id = Limiter.id(limiter);
    this.#key = key;
  }

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    this.#pass(chunk).then(() => {
      done();
    }, done);
  }

  override _read(size: number): void {
    this.#isWanted = true;
    this.#resume?.();
    super._read(size);
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    this.#destroyed.abort(error ?? undefined);
    this.#resume?.();
    done(error);
  }

  async #pass(bytes: Buffer): Promise<void> {
    while (bytes.length > 0) {
      if (!this.#isWanted && !this.destroyed) {
        await new Promise<void>((resolve) => (this.#resume = resolve));
      }
      const paid = await this.#pay(bytes.length);
      this.#isWanted = false;
      if (this.push(bytes.subarray(0, paid))) this.#isWanted = true;
      bytes = bytes.subarray(paid);
    }
  }

  /** Pays for as many bytes as may go now, or else waits for a portion, and says how many. */
  async #pay(most: number): Promise<number> {
    const limiter = this.#limiter;
    const { remaining } = Limiter.isRemote(limiter)
      ? await limiter.peekAsync(this.#key)
      : limiter.peek(this.#key);
    const cost = Math.min(most, Math.max(remaining, addon.portion(this.#id)));
    try {
      await limiter.acquire(this.#key, { cost, signal: this.#destroyed.signal });
      return cost;
    } catch (error) {
      // The rate was lowered while it waited.
      if (error instanceof CostTooLarge && addon.portion(this.#id) < cost) return this.#pay(most);
      throw error;
    }
  }
}

/**
 * A stream that passes bytes on at the limiter's rate, at a cost of 1 each. It splits large chunks.
 * Streams with the same limiter and key share the rate.
 */
export function throttle(limiter: Limiter, options: { key?: string | undefined } = {}): Transform {
  checkNames(options, ['key']);
  return new Throttle(limiter, checkKey(options.key));
}
