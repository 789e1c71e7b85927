/** A stream that holds bytes to a rate. */

import { Transform } from 'node:stream';

import { addon } from './addon';
import { checkKey, checkNames } from './check';
import { CostTooLarge } from './errors';
import { Limiter } from './limiter';

/**
 * A stream that passes bytes on at the limiter's rate, at a cost of 1 each. It splits large chunks.
 * Streams with the same limiter and key share the rate.
 */
export function throttle(limiter: Limiter, options: { key?: string | undefined } = {}): Transform {
  const id = Limiter.id(limiter);
  checkNames(options, ['key']);
  const key = checkKey(options.key);
  const destroyed = new AbortController();

  async function pass(stream: Transform, bytes: Buffer): Promise<void> {
    while (bytes.length > 0) {
      const portion = addon.portion(id);
      const cost = Math.min(bytes.length, Math.max(limiter.peek(key).remaining, portion));
      try {
        await limiter.acquire(key, { cost, signal: destroyed.signal });
      } catch (error) {
        // The rate was lowered while it waited.
        if (error instanceof CostTooLarge && addon.portion(id) < cost) continue;
        throw error;
      }
      stream.push(bytes.subarray(0, cost));
      bytes = bytes.subarray(cost);
    }
  }

  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      pass(this, chunk).then(() => {
        done();
      }, done);
    },
    destroy(error, done) {
      destroyed.abort();
      done(error);
    },
  });
}
