/** Turns the addon's waits into promises. The queues themselves are in Rust. */

import { MessageChannel, type MessagePort } from 'node:worker_threads';

import { Answer, At, addon, board, wakes } from './addon';
import { type Key, checkNames, checkTime, wrongType } from './check';
import { onAbort } from './signals';
import { rejection } from './translate';

/** How long a call may wait. */
export interface WaitOptions {
  /** By default there is no timeout. */
  timeoutMs?: number | undefined;
  /** Ends the wait with its reason, and nothing is charged. */
  signal?: AbortSignal | undefined;
}

export interface AcquireOptions extends WaitOptions {
  /** What the call weighs. The default is 1. */
  cost?: number | undefined;
}

/** A value, or a function of a wrapped call's arguments that gives it. */
export type Term<T, Args extends unknown[]> = T | ((...args: Args) => T);

export interface WrapOptions<Args extends unknown[]> extends WaitOptions {
  key?: Term<Key, Args>;
  cost?: Term<number, Args> | undefined;
}

/** @internal */
export function resolve<T, Args extends unknown[]>(
  term: Term<T, Args>,
  self: unknown,
  args: Args,
): T {
  return typeof term === 'function' ? (term as (...args: Args) => T).apply(self, args) : term;
}

/**
 * Checks a wait's options, of which there may be `others`, and returns its timeout.
 * @internal
 */
export function checkWaitOptions(options: WaitOptions, ...others: string[]): number {
  checkNames(options, [...others, 'timeoutMs', 'signal']);
  const { timeoutMs = Infinity, signal } = options;
  if (
    signal !== undefined &&
    typeof (signal as Partial<AbortSignal> | null)?.aborted !== 'boolean'
  ) {
    throw wrongType('signal', 'an AbortSignal', signal);
  }
  return checkTime('timeoutMs', timeoutMs);
}

/**
 * The same for a wait that is about to begin, which it must not if its signal has aborted.
 * @internal
 */
export function checkWait(options: WaitOptions, ...others: string[]): number {
  const timeout = checkWaitOptions(options, ...others);
  options.signal?.throwIfAborted();
  return timeout;
}

/** For each wait, what to do when it is over and the board has its answer. */
const waits = new Map<number, (shares: string) => void>();

/** Keeps the process alive while anything waits. A timer would be at the mercy of fake timers. */
let anchor: MessagePort | undefined;
let isWakeDue = false;

function forget(id: number): void {
  waits.delete(id);
  if (waits.size === 0) anchor?.unref();
}

function poll(id: number): void {
  const finish = waits.get(id);
  if (!finish) return;
  const shares = addon.poll(id);
  if (board[At.Answer] !== Answer.Pending) {
    forget(id);
    finish(shares);
  }
}

function wake(): void {
  isWakeDue = false;
  // A wait that ends may wake the next. Any other that is woken meanwhile is left to the event loop.
  for (let before = Infinity; waits.size < before;) {
    before = waits.size;
    addon.woken().forEach(poll);
  }
}

wakes.handler = wake;

/**
 * Lets the waiters go that this thread may just have made room for, without a turn of the event loop.
 * @internal
 */
export function wakeSoon(): void {
  if (waits.size > 0 && !isWakeDue) {
    isWakeDue = true;
    void Promise.resolve().then(wake);
  }
}

/**
 * Begins a native wait, and returns a function that abandons it if it is not over.
 * @internal
 */
export function watch(id: number, finish: (shares: string) => void): () => void {
  waits.set(id, finish);
  poll(id);
  if (waits.has(id)) (anchor ??= new MessageChannel().port1).ref();
  return () => {
    if (waits.get(id) !== finish) return;
    forget(id);
    addon.free(id);
    wakeSoon();
  };
}

/**
 * The result of a native wait, which `make` reads off the board.
 * @internal
 */
export function wait<T>(
  id: number,
  signal: AbortSignal | undefined,
  make: (shares: string) => T,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening =
      signal &&
      onAbort(signal, () => {
        abandon();
        stopListening?.();
        reject(signal.reason as Error);
      });
    const abandon = watch(id, (shares) => {
      if (board[At.Answer] === Answer.Admitted) resolve(make(shares));
      else reject(rejection());
      stopListening?.();
    });
  });
}
