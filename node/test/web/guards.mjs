// What a request holds, and for how long.

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { PassThrough } from 'node:stream';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';

import { CircuitBreaker, ManualClock, Semaphore } from 'rillgate';

import { eventually, turn } from '../support/scene.mjs';
import { inEachFramework, still } from '../support/web.mjs';

/** A handler that begins a stream for each request, and leaves it open. */
function streaming() {
  const streams = [];
  const handle = () => {
    streams.push(new PassThrough());
    streams.at(-1).write('begun');
    return streams.at(-1);
  };
  return { streams, handle };
}

/** Makes a request whose client leaves when `isTime`, and waits until the server knows it. */
async function abandon(app, isTime) {
  const connected = once(app.server, 'connection');
  const { request } = app.begin();
  const [socket] = await connected;
  await eventually(isTime);
  request.destroy();
  await eventually(() => socket.closed);
  await turn();
}

inEachFramework((rateLimit, serve) => {
  test('a semaphore refuses with 503 until the response has been streamed', async (t) => {
    const [semaphore, { streams, handle }] = [new Semaphore(1), streaming()];
    const app = await serve(t, rateLimit(semaphore), { handle });
    const response = await app.begin().response;
    const { status, body, headers } = await app.get('/', { peer: '192.0.2.1' });
    assert.deepEqual([status, body, headers['retry-after']], [503, 'Service Unavailable', '1']);
    streams[0].end(' and ended');
    assert.equal(await text(response), 'begun and ended');
    await eventually(() => semaphore.available() === 1);
  });

  test("a semaphore's permits go by the key and the cost", async (t) => {
    const semaphore = new Semaphore(5);
    const app = await serve(t, rateLimit(semaphore, { key: 'path', cost: 2 }), streaming());
    await app.begin('/a').response;
    assert.deepEqual([semaphore.available('/a'), semaphore.available('/b')], [3, 5]);
  });

  test('a permit comes back when the client goes in the middle of a response', async (t) => {
    const semaphore = new Semaphore(1);
    const app = await serve(t, rateLimit(semaphore), streaming());
    await abandon(app, () => semaphore.available() === 0);
    assert.equal(semaphore.available(), 1);
  });

  test('a permit comes back if the client had gone before the decision', async (t) => {
    let [hasArrived, served] = [false, 0];
    const before = ({ socket }) => {
      hasArrived = true;
      return once(socket, 'close');
    };
    const handle = () => new Promise(() => served++);
    const semaphore = new Semaphore(1);
    const app = await serve(t, rateLimit(semaphore), { before, handle });
    await abandon(app, () => hasArrived);
    assert.deepEqual([served, semaphore.available()], [1, 1]);
  });

  test('the permits of pipelined requests come back when their connection closes', async (t) => {
    const semaphore = new Semaphore(20);
    const app = await serve(t, rateLimit(semaphore), { handle: () => new Promise(() => {}) });
    const socket = app.connect();
    socket.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n'.repeat(20));
    await eventually(() => semaphore.available() === 0);
    socket.destroy();
    await eventually(() => semaphore.available() === 20);
  });

  test('an adaptive limit backs off when the app fails', async (t) => {
    const semaphore = Semaphore.adaptive({ method: 'aimd', initial: 10 });
    const app = await serve(t, rateLimit(semaphore));
    await app.get('/', { status: 500 });
    await eventually(() => semaphore.capacity === 9);
  });

  test('a breaker opens on 5xx and on errors, says when to retry, and closes again', async (t) => {
    const [clock, changes] = [new ManualClock(), []];
    const onChange = ({ to }) => changes.push(to);
    const breaker = new CircuitBreaker({
      consecutiveFailures: 2,
      openForMs: 2500,
      clock,
      onChange,
    });
    const handle = ({ headers }) => Number(headers.status.trim());
    const app = await serve(t, rateLimit(breaker), { handle });
    const requests = [{ status: 502 }, { status: 404 }, { status: 502 }, {}];
    assert.deepEqual(await app.statuses(...requests), [502, 404, 502, 500]);
    await eventually(() => changes.length === 1);
    const { status, headers } = await app.get();
    assert.deepEqual([status, headers['retry-after']], [503, '3']);
    clock.advance(2500);
    assert.deepEqual(await app.statuses({ status: 200 }), [200]);
    await eventually(() => changes.length === 3);
    assert.deepEqual(changes, ['open', 'half_open', 'closed']);
  });

  test('a client that goes is no failure, and a stream that breaks is one', async (t) => {
    const breaker = new CircuitBreaker({ consecutiveFailures: 1, clock: new ManualClock() });
    const { streams, handle } = streaming();
    const app = await serve(t, rateLimit(breaker), { handle });
    for (const leave of ['end', 'resetAndDestroy']) {
      const [connected, client] = [once(app.server, 'connection'), app.connect()];
      client.write('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n');
      const [[socket]] = await Promise.all([connected, once(client, 'data')]);
      client[leave]();
      await eventually(() => socket.closed);
      await turn();
      assert.equal(breaker.state, 'closed', leave);
    }
    const response = await app.begin().response;
    streams.at(-1).destroy(new Error('broken'));
    await assert.rejects(text(response), { code: 'ECONNRESET' });
    await eventually(() => breaker.state === 'open');
  });

  test('a refund is made as the response begins', async (t) => {
    const limit = rateLimit('1/minute', { ...still(), countOnly: 401 });
    await (await serve(t, limit, streaming())).begin().response;
    assert.equal(limit.limiter.peek('127.0.0.1').allowed, true);
  });

  test('a request that gets no response stays charged', async (t) => {
    const limit = rateLimit('1/minute', { ...still(), countOnly: 401 });
    let respond;
    const app = await serve(t, limit, { handle: () => new Promise((it) => (respond = it)) });
    await abandon(app, () => respond);
    respond(200);
    await turn();
    assert.equal(limit.limiter.peek('127.0.0.1').allowed, false);
  });
});
