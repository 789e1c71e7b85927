/**
 * Finds the addon's binary, under the names that napi-rs gives it. The loader that napi-rs writes
 * would also take any package that has the right name, whoever published it.
 */

import { createRequire } from 'node:module';

import type * as Native from '../native';

const load = createRequire(__filename);
const platform = `${process.platform}-${process.arch}`;
const flavours = ['-gnu', '-musl', '-gnueabihf', '-msvc', ''].map((abi) => platform + abi);

/** The binaries in this package, then the packages that `napi pre-publish` made it depend on. */
function candidates(): string[] {
  const manifest = load('../../package.json') as { optionalDependencies?: object };
  const declared = Object.keys(manifest.optionalDependencies ?? {});
  return [
    ...flavours.map((it) => `../native/rillgate.${it}.node`),
    ...declared.filter((name) => flavours.some((it) => name.endsWith(`-${it}`))),
  ];
}

function find(): typeof Native {
  let cause;
  for (const candidate of candidates()) {
    try {
      return load(candidate) as typeof Native;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'MODULE_NOT_FOUND') cause ??= error;
    }
  }
  const message = `rillgate has no binary that loads on ${platform}: install it from its git URL`;
  throw Object.assign(new Error(message, cause ? { cause } : {}), { code: 'RILLGATE_NO_BINARY' });
}

/** @internal */
export const { Addon } = find();
