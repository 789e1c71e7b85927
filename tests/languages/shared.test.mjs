// Node, Python, C and Rust share one keyed limit. `make node-languages` builds them and runs this.
//
// Each worker takes a store, a file with a key on each line, a rate and a number of tries. It says
// "ready", waits for its input to end, tries every key that often, and prints how many it got.

import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { test } from 'node:test';

import { KEYS } from '../../node/test/support/keys.mjs';
import { newFolder, start } from '../../node/test/support/programs.mjs';
import { newStore } from '../../node/test/support/scene.mjs';
import { startRedis } from '../../node/test/support/servers.mjs';

const WORKERS = [
  [process.execPath, 'tests/languages/worker.mjs'],
  ['target/python/bin/python', 'tests/languages/worker.py'],
  ['target/c/language-worker'],
  ['target/debug/examples/language-worker'],
];

/** A character's UTF-8, with three bytes for a lone surrogate as for its neighbours. */
function encode(character) {
  if (character.isWellFormed()) return Buffer.from(character);
  const unit = character.charCodeAt(0);
  return Buffer.of(0xed, 0x80 + ((unit >> 6) % 64), 0x80 + (unit % 64));
}

async function checkTotals(t, store, { limit, tries }) {
  const file = join(await newFolder(t), 'keys');
  await writeFile(file, Buffer.concat(KEYS.flatMap((key) => [...key, '\n'].map(encode))));

  const task = [store, file, `${limit}/day`, String(tries)];
  const workers = WORKERS.map(([program, ...args]) => start(t, program, [...args, ...task]));
  for (const { next } of workers) assert.equal(await next(), 'ready');
  for (const { child } of workers) child.stdin.end();

  const totals = KEYS.map(() => 0);
  for (const { next, exited } of workers) {
    for (const index of KEYS.keys()) totals[index] += Number(await next());
    assert.deepEqual(await exited, [0, null]);
  }
  assert.deepEqual(
    totals,
    KEYS.map(() => limit),
  );
}

test('four languages that try each key 1,200 times between them get exactly 1,000', async (t) => {
  await checkTotals(t, newStore(t), { limit: 1000, tries: 300 });
});

test('on Redis, four languages that try each key 20 times in all get exactly 7', async (t) => {
  await checkTotals(t, (await startRedis()).url(), { limit: 7, tries: 5 });
});
