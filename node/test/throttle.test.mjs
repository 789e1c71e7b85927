import assert from 'node:assert/strict';
import { once } from 'node:events';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { test } from 'node:test';

import { CostTooLarge, Limiter, throttle } from 'rillgate';

import { manual, observe, pass, seeded, times, turn } from './support/scene.mjs';

/** A throttle that is given `size` bytes in one chunk, and read as fast as it gives them. */
function flowing(limiter, size, options) {
  const flow = { stream: throttle(limiter, options), bytes: 0, largest: 0 };
  flow.stream.on('data', ({ length }) => {
    flow.bytes += length;
    flow.largest = Math.max(flow.largest, length);
  });
  flow.stream.end(Buffer.alloc(size));
  return flow;
}

// What 10,000 a second has passed after 2.5 s. A portion of 200 may be paid for after it goes.
const AFTER_2500_MS = {
  sliding_window: [30_000],
  sliding_log: [3000, {}, '1000/s'],
  sliding_counter: [30_000],
  fixed_window: [30_000],
  token_bucket: [26_000, { burst: 1000 }],
  leaky_bucket: [25_200],
  smooth_bursty: [25_200],
  smooth_warming_up: [25_200, { warmupMs: 1000, coldFactor: 1 }],
};

for (const [algorithm, [bytes, options, rate = '10_000/s']] of Object.entries(AFTER_2500_MS)) {
  test(`${algorithm} holds one large chunk to the rate`, async () => {
    const { limiter, clock } = manual(rate, { algorithm, ...options });
    const flow = flowing(limiter, 1e6);
    await pass(clock, 2500, 10);
    flow.stream.destroy();
    assert.equal(flow.bytes, bytes);
    assert.ok(flow.largest <= 10_000);
  });
}

test('stacked limits both hold', async () => {
  const { limiter, clock } = manual('1000/s; 2500/minute');
  const flow = flowing(limiter, 1e6);
  await pass(clock, 1500, 100);
  const early = flow.bytes;
  await pass(clock, 5000, 100);
  flow.stream.destroy();
  assert.deepEqual([early, flow.bytes], [2000, 2500]);
});

test('on the system clock, chunks of all sizes arrive intact, and no sooner than the rate allows', async () => {
  const random = seeded(7);
  const chunk = (size) => Buffer.from(times(size, () => random(256)));
  const chunks = [0, 1, 200_000, ...times(100, () => random(2000))].map(chunk);
  const whole = Buffer.concat([...chunks, Buffer.from('né😀')]);
  const [start, limiter] = [performance.now(), new Limiter('1e6/s', { burst: 5000 })];
  assert.ok(
    whole.equals(await pipeline(Readable.from([...chunks, 'né😀']), throttle(limiter), buffer)),
  );
  assert.ok(performance.now() - start >= (whole.length - 5000) / 1000 - 0.1);
});

test('a reader that stalls is charged for one buffer, and then gets the rest', async () => {
  const { limiter, clock } = manual('100_000/s', { burst: 2000 });
  const stream = throttle(limiter);
  assert.equal(stream.write(Buffer.alloc(400_000)), false);
  stream.end();
  await pass(clock, 3000, 20);
  const [held, waiters] = [stream.readableLength, limiter.stats().waiters];
  const all = observe(buffer(stream));
  await pass(clock, 4000, 20);
  assert.ok(held <= stream.readableHighWaterMark + 2000, `${held} bytes were held`);
  assert.deepEqual([waiters, all.value.length], [0, 400_000]);
});

test('a slow reader holds the source back', async () => {
  let made = 0;
  const source = new Readable({ read: () => source.push(Buffer.alloc(1000, ++made)) });
  const stream = source.pipe(throttle(new Limiter('1e9/s')));
  for (let turns = 0; turns < 20; turns++) await turn();
  stream.destroy();
  assert.ok(made * 1000 <= 3 * (stream.readableHighWaterMark + 2000), `${made} chunks were made`);
});

test('destroying it ends its wait, and charges nothing more', async () => {
  const { limiter, clock } = manual('100/s');
  const flow = flowing(limiter, 1000);
  await turn();
  assert.equal(limiter.stats().waiters, 1);
  await once(flow.stream.destroy(), 'close');
  await pass(clock, 1000);
  assert.deepEqual([flow.bytes, limiter.stats().waiters, limiter.peek().remaining], [100, 0, 100]);
});

test('a write that is cut short hears why, whether it waited for the rate or for the reader', async () => {
  for (const rate of ['100/s', '500_000/s']) {
    const [stream, error] = [throttle(manual(rate).limiter), new Error('hung up')];
    const written = new Promise((done) => stream.write(Buffer.alloc(1e6), done));
    await turn();
    const failed = once(stream.destroy(error), 'error');
    assert.deepEqual([await written, await failed], [error, [error]]);
  }
});

test('streams with one key take turns at its rate, and another key has its own', async () => {
  const { limiter, clock } = manual('10_000/s', { burst: 200 });
  const flows = ['a', 'a', 'b'].map((key) => flowing(limiter, 1e6, { key }));
  await pass(clock, 2000, 10);
  for (const { stream } of flows) stream.destroy();
  const [first, second, alone] = flows.map((it) => it.bytes);
  assert.deepEqual([first + second, alone], [20_200, 20_200]);
  assert.ok(Math.abs(first - second) <= 200);
});

test('it goes on at a rate that is lowered below the portion that it waits for', async () => {
  const { limiter, clock } = manual('100_000/s');
  const flow = flowing(limiter, 1e6);
  await turn();
  limiter.setRate('100/s');
  await pass(clock, 2500, 100);
  flow.stream.destroy();
  assert.equal(flow.bytes, 100_200);
});

test('a rate of zero fails the stream', async () => {
  const [error] = await once(flowing(new Limiter('0/s'), 1).stream, 'error');
  assert.ok(error instanceof CostTooLarge);
});
