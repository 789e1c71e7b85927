/** A call that is filled in, to be made later. */

import { type Key, checkCount, checkKey } from './check';
import type { Decision } from './decision';
import type { Limiter } from './limiter';
import { type WaitOptions, checkWaitOptions } from './waiting';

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
  static parts(call: Call): [Limiter, Key, number] {
    return [call.#limiter, call.#key, call.#cost];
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

  async tryAcquireAsync(): Promise<boolean> {
    return this.#limiter.tryAcquireAsync(this.#key, this.#cost);
  }

  decide(): Decision {
    return this.#limiter.decide(this.#key, this.#cost);
  }

  async decideAsync(): Promise<Decision> {
    return this.#limiter.decideAsync(this.#key, this.#cost);
  }

  peek(): Decision {
    return this.#limiter.peek(this.#key, this.#cost);
  }

  async peekAsync(): Promise<Decision> {
    return this.#limiter.peekAsync(this.#key, this.#cost);
  }

  async acquire(options: WaitOptions = {}): Promise<Decision> {
    checkWaitOptions(options);
    return this.#limiter.acquire(this.#key, { ...options, cost: this.#cost });
  }
}
