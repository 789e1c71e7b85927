// Node's part in shared.test.mjs. It has the keys as the strings that the file was made from.

import { text } from 'node:stream/consumers';

import { Limiter } from 'rillgate';

import { KEYS } from '../../node/test/support/keys.mjs';

const limiter = new Limiter('1000/day', { store: process.argv[2], name: 'façade' });
console.log('ready');
await text(process.stdin);

for (const key of KEYS) {
  let admitted = 0;
  for (let tries = 0; tries < 300; tries++) if (limiter.tryAcquire(key)) admitted++;
  console.log(String(admitted));
}
