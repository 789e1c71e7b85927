/** One listener for all of a signal's waits. Node warns of an eleventh, and is slow to add more. */

import { addAbortListener } from 'node:events';

const watched = new WeakMap<AbortSignal, { handlers: Set<() => void>; listener: Disposable }>();

/**
 * Calls `handler` when `signal` aborts, and returns a function that takes that back.
 * @internal
 */
export function onAbort(signal: AbortSignal, handler: () => void): () => void {
  const { handlers, listener } = watched.get(signal) ?? watch(signal);
  handlers.add(handler);
  return () => {
    if (handlers.delete(handler) && handlers.size === 0) {
      watched.delete(signal);
      listener[Symbol.dispose]();
    }
  };
}

function watch(signal: AbortSignal) {
  const handlers = new Set<() => void>();
  const listener = addAbortListener(signal, () => {
    for (const handler of handlers) handler();
  });
  watched.set(signal, { handlers, listener });
  return { handlers, listener };
}
