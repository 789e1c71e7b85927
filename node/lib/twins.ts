/** The two ways to make a call that may need Redis, given the number of its native wait. */

import { Answer, At, addon, board, hot } from './addon';
import { announce } from './changes';
import { ConfigError } from './errors';
import { rejection } from './translate';
import { wait, wakeSoon } from './waiting';

/**
 * The error of a synchronous call on Redis.
 * @internal
 */
export function wouldBlock(name: string): ConfigError {
  return new ConfigError(`${name} would wait for Redis: write await ${name}Async(...)`);
}

/**
 * Makes the call `name` now, and returns the number that it ends with, if it has one.
 * @internal
 */
export function atOnce(name: string, isRemote: boolean, id: number): number {
  if (isRemote) {
    addon.free(id);
    throw wouldBlock(name);
  }
  board[At.Id] = id;
  const text = hot.poll();
  if (board[At.Answer] !== Answer.Admitted) throw rejection(text);
  const number = board[At.Id];
  wakeSoon();
  announce();
  return number;
}

/**
 * The same on any store, as a promise.
 * @internal
 */
export function later(id: number): Promise<number> {
  return wait(id, undefined, () => {
    wakeSoon();
    return board[At.Id];
  });
}

/**
 * What `make` makes of a try that is admitted, and otherwise `null`.
 * @internal
 */
export function tried<T>(id: number, make: (id: number) => T): Promise<T | null> {
  return wait(id, undefined, () => make(board[At.Id]), true);
}

/**
 * Resolves when Redis has every release, refund and result that this process has sent so far, or has
 * failed. None of those waits by itself, and they are also flushed as the process exits.
 */
export async function flush(): Promise<void> {
  await later(addon.flush());
}
