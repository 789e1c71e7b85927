// Times what middleware adds to a request in Express, beside express-rate-limit, and prints a table of
// docs/performance.md. Words on the command line choose cases.
//
// No socket is used. Each request is built, routed and answered in this process, and the time of an app
// with no limit is taken off. Both sides write the IETF's two headers and no others.

import { IncomingMessage, ServerResponse } from 'node:http';
import { Socket } from 'node:net';

import express from 'express';
import { rateLimit as peer } from 'express-rate-limit';

import { Store, rateLimit } from '../../node/dist/express.js';
import { removeStore } from '../../node/dist/index.js';

const ROUNDS = 31;
const REQUESTS = 1000;
const PLENTY = 1e9;
const STORE = `shm://rillgate-bench-web-${process.pid}`;
const PEER = {
  windowMs: 3_600_000,
  limit: PLENTY,
  standardHeaders: 'draft-8',
  legacyHeaders: false,
};

const socket = Object.defineProperty(new Socket(), 'remoteAddress', { value: '192.0.2.1' });

/** A round of requests to an app behind `limits`, which gives the nanoseconds of each. */
function timed(...limits) {
  let answered;
  const app = express().use(...limits, (_, response) => answered(response.end('hello')));
  return async () => {
    const start = process.hrtime.bigint();
    for (let i = 0; i < REQUESTS; i++) {
      const request = new IncomingMessage(socket);
      request.method = 'GET';
      request.url = '/';
      await new Promise((resolve, reject) => {
        answered = resolve;
        app(request, new ServerResponse(request), reject);
      });
    }
    return Number(process.hrtime.bigint() - start) / REQUESTS;
  };
}

/** The first round refills the caches, and collects the garbage that another side has left. */
const again = (side) => side().then(side);

/** The median of what each side adds to the bare app's time in the same round. */
async function added(...limits) {
  const [bare, sides] = [timed(), limits.map((limit) => timed(limit))];
  const times = sides.map(() => []);
  for (let round = -10; round < ROUNDS; round++) {
    const base = await again(bare);
    for (const [index, side] of sides.entries()) {
      const time = await again(side);
      if (round >= 0) times[index].push(time - base);
    }
  }
  return times.map((all) => all.toSorted((a, b) => a - b)[ROUNDS >> 1]);
}

const CASES = {
  'middleware, express-rate-limit': [
    2,
    () => rateLimit(`${PLENTY}/hour`, { store: STORE, name: 'a' }),
  ],
  'express-rate-limit on our store, on its own': [
    undefined,
    () => peer({ ...PEER, store: new Store({ store: STORE, name: 'b' }) }),
  ],
};

const chosen = Object.entries(CASES).filter(([name]) =>
  process.argv.slice(2).every((word) => `added to a request in Express, ${name}`.includes(word)),
);
if (chosen.length > 0) {
  console.log('\n| Added to a request in Express | rillgate, ns | Peer, ns | As fast | Target |');
  console.log('|---|--:|--:|--:|--:|');
}
try {
  for (const [name, [target, open]] of chosen) {
    const [ours, theirs] = await added(open(), peer(PEER));
    const goal = target ? `${target}×${ours * target <= theirs ? '' : ' **missed**'}` : '';
    const cells = [
      name,
      ours.toFixed(0),
      theirs.toFixed(0),
      `${(theirs / ours).toFixed(2)}×`,
      goal,
    ];
    console.log(`| ${cells.join(' | ')} |`);
  }
} finally {
  removeStore(STORE);
}
