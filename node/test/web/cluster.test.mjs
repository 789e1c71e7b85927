// Real clusters on loopback.

import assert from 'node:assert/strict';
import cluster from 'node:cluster';
import { once } from 'node:events';
import { test } from 'node:test';
import { fileURLToPath } from 'node:url';

import { begin, get } from '../support/client.mjs';
import { newStore, times } from '../support/scene.mjs';

const exec = fileURLToPath(new URL('../support/worker.cjs', import.meta.url));
cluster.setupPrimary({ exec, execArgv: [] });

/** Starts a worker, and returns it with the place at which it listens. */
async function fork(t, env) {
  const worker = cluster.fork(env);
  const exited = once(worker, 'exit');
  const kill = () => (worker.process.kill('SIGKILL'), exited);
  t.after(kill);
  const [{ port }] = await once(worker, 'listening');
  return { kill, pid: String(worker.process.pid), place: { host: '127.0.0.1', port } };
}

/** Sends `count` requests, eight at a time. */
async function load(place, count) {
  const responses = [];
  const client = async () => {
    while (count-- > 0) responses.push(await get(place, '/'));
  };
  await Promise.all(times(8, client));
  const having = (status) => responses.filter((it) => it.status === status).length;
  const workers = new Set(responses.map((it) => it.headers.worker)).size;
  return { admitted: having(200), refused: having(429), workers };
}

test('of 80 requests to eight workers at 5/minute, five get through', async (t) => {
  const env = { STORE: newStore(t), RATE: '5/minute', KIND: 'Express' };
  const [{ place }] = await Promise.all(times(8, () => fork(t, env)));
  assert.deepEqual(await load(place, 80), { admitted: 5, refused: 75, workers: 8 });
});

for (const KIND of ['Express', 'Fastify', 'express-rate-limit']) {
  test(`four workers admit exactly the limit while one is killed, with ${KIND}`, async (t) => {
    const env = { STORE: newStore(t), RATE: '100/hour', KIND };
    const workers = await Promise.all(times(4, () => fork(t, env)));
    const [{ place }] = workers;
    assert.deepEqual(await load(place, 40), { admitted: 40, refused: 0, workers: 4 });

    // A worker dies with a request that it has admitted, while the others are serving theirs.
    const held = await begin(place, '/', { hold: 'yes' }).response;
    const victim = workers.find(({ pid }) => pid === held.on('error', () => {}).headers.worker);
    const [during] = await Promise.all([load(place, 40), victim.kill()]);
    await fork(t, env);
    const after = await load(place, 60);
    assert.deepEqual([40 + 1 + during.admitted + after.admitted, after.workers], [100, 4]);
  });
}
