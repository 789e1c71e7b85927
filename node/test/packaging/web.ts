// The entry points for web apps, where no framework and none of its types is installed.

import assert from 'node:assert/strict';

import { Limiter, Semaphore } from 'rillgate';
import { Store, rateLimit } from 'rillgate/express';
import { rateLimit as plugin } from 'rillgate/fastify';

const middleware = rateLimit('5/s', { store: 'memory', key: (request) => request.url });
assert.ok(middleware.limiter instanceof Limiter);
assert.equal(plugin(new Semaphore(3)).limiter.capacity, 3);

// @ts-expect-error A rate's text needs a store.
assert.throws(() => rateLimit('5/s', { name: 'api' }));
// @ts-expect-error A limiter has its store already.
assert.throws(() => plugin(new Limiter('5/s'), { store: 'memory' }));

const store = new Store({ store: 'memory' });
store.init({ windowMs: 60_000 });
console.log(`${store.increment('a').totalHits} hit`);
