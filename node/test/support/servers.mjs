// Servers of the tests' own, on loopback.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:net';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';

const PROGRAM = new URL('../../../target/servers/redis/bin/redis-server', import.meta.url);

async function listening(onConnection) {
  const server = createServer(onConnection).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return server;
}

/**
 * A Redis that is ready. It keeps no process alive, and ends with this one. Each `url()` is that of
 * another host, as far as rillgate can tell, and each `place()` has a name of its own.
 */
export async function startRedis(...options) {
  for (let tries = 0; tries < 5; tries++) {
    const finder = await listening();
    const { port } = finder.address();
    await once(finder.close(), 'close');
    const args = ['--bind', '127.0.0.1', '--port', port, '--save', '', ...options];
    const child = spawn(fileURLToPath(PROGRAM), args, { stdio: ['ignore', 'pipe', 'inherit'] });
    process.on('exit', () => child.kill('SIGKILL'));
    for await (const line of createInterface(child.stdout)) {
      if (!line.includes('Ready to accept')) continue;
      child.unref();
      child.stdout.unref();
      let count = 0;
      const url = (login = '') => `redis://${login}127.0.0.1:${port}?timeout=${20_000 + count++}ms`;
      return { child, port, url, place: () => ({ store: url(), name: `name ${count}` }) };
    }
  }
  throw new Error('redis-server does not start');
}

/** The URL of a server that never answers. */
export async function silentServer(t, timeout) {
  const server = await listening((socket) => socket.on('error', () => {}).unref());
  t.after(() => server.close());
  return `redis://127.0.0.1:${server.address().port}?timeout=${timeout}`;
}
