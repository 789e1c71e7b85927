import assert from 'node:assert/strict';
import { test } from 'node:test';

import { examples, run } from './support/programs.mjs';
import { newStore } from './support/scene.mjs';
import { startRedis } from './support/servers.mjs';

/** What an example says that it prints, in a comment after each `console.log`. */
const promised = (code) => [...code.matchAll(/console\.log\(.*\/\/ (.*)/g)].map((it) => it[1]);

test("the manual's examples print what they say", async (t) => {
  const blocks = examples('docs/node.md', 'js');
  assert.ok(blocks.length > 0);
  const redis = await startRedis();
  for (const block of blocks) {
    const code = block.replaceAll('shm://myapp', newStore(t)).replace(/redis:[^']*/g, redis.url());
    const env = { ...process.env, FORCE_COLOR: '0' };
    const output = await run(process.execPath, ['--input-type=module', '--eval', code], { env });
    assert.equal(output, promised(code).join('\n'), code);
  }
});
