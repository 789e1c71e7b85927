/** A constructor's options, and the ones that everything has. */

import { addon } from './addon';
import { checkCount, checkNames, checkText } from './check';
import { ManualClock } from './clock';
import { ConfigError } from './errors';
import { configured } from './translate';

/** The options that everything has. */
export interface StoreOptions {
  /**
   * `'memory'`, the default, `'shm://NAMESPACE'` to share it among a host's processes and workers, or a
   * URL such as `'redis://HOST'` to share it among hosts. On Redis, use the calls that end in `Async`.
   */
  store?: string | undefined;
  /** What it is called in a shared store, which needs a name. */
  name?: string | undefined;
  /**
   * What a call gets while Redis cannot be reached: the same limit in this process alone, which is the
   * default, admission, refusal, or `StoreUnavailable`. A wrong password is an error in every case.
   */
  onStoreError?: 'local' | 'allow' | 'deny' | 'raise' | undefined;
  /** How many live keys the table may grow to hold. The default is a million. */
  maxKeys?: number | undefined;
  /** A clock to use in place of the system's. */
  clock?: ManualClock | undefined;
}

type Check = (what: string, value: unknown) => unknown;

/** @internal */
export const SETUP = {
  store: checkText,
  name: checkText,
  onStoreError: checkText,
  maxKeys: checkCount,
  clock: ManualClock.id,
};

/**
 * Checks a value that is part of a configuration, so that a wrong one is a ConfigError.
 * @internal
 */
export function setting<C extends Check>(name: string, value: unknown, check: C): ReturnType<C> {
  try {
    return check(name, value) as ReturnType<C>;
  } catch (error) {
    throw error instanceof RangeError ? new ConfigError(error.message) : error;
  }
}

/**
 * The options that are given, each as its check returns it.
 * @internal
 */
export function read<Checks extends Record<string, Check>>(
  options: object,
  checks: Checks,
): { [Name in keyof Checks]?: ReturnType<Checks[Name]> } {
  checkNames(options, Object.keys(checks));
  const values: Record<string, unknown> = {};
  for (const [name, check] of Object.entries(checks)) {
    const value = (options as Record<string, unknown>)[name];
    if (value !== undefined) values[name] = setting(name, value, check);
  }
  return values as { [Name in keyof Checks]?: ReturnType<Checks[Name]> };
}

/**
 * Deletes all that is kept in a shared store, such as `'shm://myapp'`. Whoever has it open goes on
 * with the old counts, and whoever opens it next starts afresh.
 */
export function removeStore(store: string): void {
  checkText('store', store);
  configured(() => {
    addon.removeStore(store);
  });
}
