// Node's part in shared.test.mjs. It has the keys as the strings that the file was made from.

import { text } from 'node:stream/consumers';

import { Limiter } from 'rillgate';

import { KEYS } from '../../node/test/support/keys.mjs';

const [store, , rate, tries] = process.argv.slice(2);
const limiter = new Limiter(rate, { store, name: 'façade' });
const isRemote = store.startsWith('redis://');
console.log('ready');
await text(process.stdin);

for (const key of KEYS) {
  let admitted = 0;
  for (let left = Number(tries); left > 0; left--) {
    if (isRemote ? await limiter.tryAcquireAsync(key) : limiter.tryAcquire(key)) admitted++;
  }
  console.log(String(admitted));
}
