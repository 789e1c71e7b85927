// Running other programs, and functions in other processes and threads.

import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Worker } from 'node:worker_threads';

export const ROOT = fileURLToPath(new URL('../../..', import.meta.url));

const ENTRY = createRequire(import.meta.url).resolve('rillgate');

/** What a program prints. It must succeed. */
export async function run(program, args, options = {}) {
  try {
    const all = { cwd: ROOT, timeout: 60_000, ...options };
    return (await promisify(execFile)(program, args, all)).stdout.trimEnd();
  } catch (error) {
    throw new Error(`${error.signal ?? error.code}: ${error.message}${error.stdout}`, {
      cause: error,
    });
  }
}

/** A script that calls `main(rillgate, data)`. Only its text travels, and not what it closes over. */
export function script(main, data) {
  return `(${main})(require(${JSON.stringify(ENTRY)}), ${JSON.stringify(data)});`;
}

/** What `main` prints in a process of its own, which has `gc`. */
export function inProcess(main, data) {
  return run(process.execPath, ['--expose-gc', '--eval', script(main, data)]);
}

/** A program that goes on running, with `next()` for each line that it prints. */
export function start(t, program, args) {
  const child = spawn(program, args, { cwd: ROOT, stdio: ['pipe', 'pipe', 'inherit'] });
  t.after(() => child.kill('SIGKILL'));
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  return { child, exited: once(child, 'exit'), next: async () => (await lines.next()).value };
}

export function startProcess(t, main, data) {
  return start(t, process.execPath, ['--eval', script(main, data)]);
}

export function startWorker(t, main, data) {
  const worker = new Worker(script(main, data), { eval: true });
  t.after(() => worker.terminate());
  return worker;
}

/** A folder outside the checkout, which is removed after the test. */
export async function newFolder(t) {
  const folder = await mkdtemp(join(tmpdir(), 'rillgate-node-'));
  t.after(() => rm(folder, { recursive: true }));
  return folder;
}

/** The blocks of a page that are in a language. */
export function examples(page, language) {
  const blocks = readFileSync(join(ROOT, page), 'utf8').matchAll(/^```(\w*)\n(.*?)^```/gms);
  return [...blocks].filter((block) => block[1] === language).map((block) => block[2]);
}
