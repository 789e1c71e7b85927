/** The addon's errors and refusals, as the package's classes. */

import { Answer, At, board } from './addon';
import {
  CircuitOpen,
  ConcurrencyLimited,
  ConfigError,
  CostTooLarge,
  RateLimited,
  StoreUnavailable,
} from './errors';

/** The options whose names differ from Rust's. */
const NAMES: Record<string, string> = {
  cold_factor: 'coldFactor',
  consecutive_failures: 'consecutiveFailures',
  count_only: 'countOnly',
  failure_rate: 'failureRate',
  forwarded_header: 'forwardedHeader',
  ipv6_prefix: 'ipv6Prefix',
  max_keys: 'maxKeys',
  min_calls: 'minCalls',
  on_store_error: 'onStoreError',
  open_for: 'openForMs',
  probe_timeout: 'probeTimeoutMs',
  remove_store: 'removeStore',
  retry_after: 'retryAfterMs',
  slow_after: 'slowAfterMs',
  slow_rate: 'slowRate',
  spring_gateway: 'springGateway',
  start_empty: 'startEmpty',
  trusted_proxies: 'trustedProxies',
  warmup: 'warmupMs',
  window: 'windowMs',
};

function translated(message: string, isConfig: boolean): Error {
  // What is in quotes or in a path is the user's own text. A plain word is an option only
  // as a clause's subject.
  const text = message.replace(
    /"(?:[^"\\]|\\.)*"|\S*\/\S+|\w+_\w+|(?<=^|: )\w+(?= is )/g,
    (it) => NAMES[it] ?? it,
  );
  return isConfig ? new ConfigError(text) : new StoreUnavailable(text);
}

/** Makes a native call that may find a mistake in a configuration. */
export function configured<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    const code = (error as { code?: unknown } | null | undefined)?.code;
    if (code !== 'CONFIG' && code !== 'STORE_UNAVAILABLE') throw error;
    throw translated((error as Error).message, code === 'CONFIG');
  }
}

/** The refusal that is on the board, or the error that came with a `message`. */
export function rejection(message = ''): Error {
  switch (board[At.Answer]) {
    case Answer.ConcurrencyLimited:
      return new ConcurrencyLimited('too many calls at once');
    case Answer.CircuitOpen:
      return new CircuitOpen('the circuit is open', board[At.RetryAfter]);
    case Answer.CostTooLarge:
      return new CostTooLarge(
        'the cost is more than the limit can ever admit: lower it, or raise the limit',
      );
    case Answer.StoreUnavailable:
    case Answer.Misconfigured:
      return translated(message, board[At.Answer] === Answer.Misconfigured);
    default:
      return new RateLimited('rate limited', board[At.RetryAfter]);
  }
}
