/** Finding a client's address behind proxies. */

import type { IncomingHttpHeaders } from 'node:http';

import { addon, own } from '../addon';
import { checkCount, checkText, wrongType } from '../check';
import { read } from '../options';
import { configured } from '../translate';

/** One item, several with commas between them, or a list. */
export type Texts = string | readonly string[];

export interface ResolverOptions {
  /**
   * The proxies whose forwarded header is believed: addresses, networks, `'loopback'`, `'private'` and
   * `'unix'`, or else how many there are. By default there are none, whatever the framework trusts.
   */
  trustedProxies?: Texts | number | undefined;
  /** The header that they write. The default is `X-Forwarded-For`. */
  forwardedHeader?: string | undefined;
  /** How many bits of an IPv6 address tell one client from another. The default is 56. */
  ipv6Prefix?: number | undefined;
}

/** A request of Node's, Express's or Fastify's. */
export interface Incoming {
  readonly headers: IncomingHttpHeaders;
  readonly socket: {
    readonly remoteAddress?: string | undefined;
    readonly localAddress?: string | undefined;
    readonly destroyed?: boolean | undefined;
  };
}

/** @internal */
export function checkTexts(what: string, texts: unknown): string {
  const list: unknown[] = Array.isArray(texts) ? texts : [texts];
  const wrong = list.findIndex((it) => typeof it !== 'string');
  if (wrong >= 0) throw wrongType(what, 'a string or a list of strings', list[wrong]);
  return list.join();
}

/** @internal */
export const RESOLVER = {
  trustedProxies: (what: string, it: unknown) =>
    typeof it === 'number' ? { hops: checkCount(what, it) } : { proxies: checkTexts(what, it) },
  forwardedHeader: checkText,
  ipv6Prefix: checkCount,
};

/** What stands for the address of a connection that closed before anything had read it. */
const LOST = 'lost';

/**
 * The address at the other end, which a Unix socket has none of.
 * @internal
 */
export function peer({ socket }: Incoming): string {
  return socket.remoteAddress ?? (socket.destroyed || socket.localAddress ? LOST : '');
}

/**
 * Every line of a forwarded header. A lost peer is not to be taken for a proxy on a Unix socket.
 * @internal
 */
export function forwarded(request: Incoming, name: string): string {
  return peer(request) === LOST ? '' : String(request.headers[name] ?? '');
}

/** Finds who a request is from, as the middleware does. */
export class ClientResolver {
  readonly #id: number;
  readonly #header: string | null;

  constructor(options: ResolverOptions = {}) {
    const { trustedProxies, ...given } = read(options, RESOLVER);
    this.#id = own(
      this,
      configured(() => addon.openResolver({ ...given, ...trustedProxies })),
    );
    this.#header = addon.forwardedHeader(this.#id);
  }

  /** @internal */
  static id(resolver: ClientResolver): number {
    return resolver.#id;
  }

  /** An IPv4 address such as `'192.0.2.1'`, or an IPv6 network such as `'2001:db8::/56'`, if there is one. */
  resolve(request: Incoming): string | undefined {
    const lines = this.#header === null ? '' : forwarded(request, this.#header);
    return addon.resolve(this.#id, peer(request), lines) ?? undefined;
  }
}
