import assert from 'node:assert/strict';
import { test } from 'node:test';

import { Limiter } from 'rillgate';

import { newStore } from './support/scene.mjs';
import { startRedis } from './support/servers.mjs';
import {
  build,
  cases,
  configError,
  files,
  guava,
  lines,
  milliseconds,
  replay,
} from './support/vectors.mjs';

const suites = [
  ...files('cases').map((file) => [file, cases(file)]),
  ['the traces of Guava', files('guava').map(guava)],
];

for (const [name, all] of suites) {
  for (const subject of [undefined, 'subject']) {
    for (const place of ['in memory', 'in shared memory']) {
      test(`${name} replay ${subject ? 'with' : 'without'} a key ${place}`, async (t) => {
        assert.ok(all.length > 0);
        const store = place === 'in memory' ? undefined : newStore(t);
        for (const it of all) await replay(it, subject, store);
      });
    }
  }
}

test('the shorter cases replay on Redis', async () => {
  const store = (await startRedis()).url();
  const isShort = ({ steps }) => steps.reduce((sum, step) => sum + (step.times ?? 1), 0) <= 100;
  // Redis has no table to fill.
  const hasNoTable = ({ configs }) => configs.every((config) => !config.max_keys);
  const all = files('cases').flatMap(cases);
  const chosen = all.filter(isShort).filter(hasNoTable);
  assert.ok(chosen.length > all.length / 2);
  await Promise.all(chosen.map((it) => replay(it, 'subject', store, 'Async')));
});

const PERIOD_MS = { ns: 1e-6, us: 1e-3, ms: 1, s: 1e3, m: 6e4, h: 36e5, d: 864e5 };

/** The count and the period of a rate as rillgate writes it. */
function shown(rate) {
  const [, count, length, unit] = /^([\d.]+)\/(\d*)([num]s|[smhd])/.exec(rate);
  return [Number(count), Number(length || 1) * PERIOD_MS[unit]];
}

test('valid texts give their counts and periods', () => {
  for (const { text, counts, periods, source } of lines('rates.jsonl').filter((it) => !it.error)) {
    const found = new Limiter(text, { algorithm: 'token_bucket' }).rate.split('; ').map(shown);
    assert.equal(found.length, counts.split(' ').length, source);
    found.forEach(([count, period], index) => {
      assert.equal(count, Number(counts.split(' ')[index]), source);
      assert.ok(Math.abs(period / milliseconds(periods.split(' ')[index]) - 1) < 1e-12, source);
    });
  }
});

test('invalid texts are quoted with what to write', () => {
  for (const { text, error, source } of lines('rates.jsonl').filter((it) => it.error)) {
    assert.throws(() => new Limiter(text), configError(error), source);
    assert.throws(() => new Limiter(text), configError(`"${text}"`), source);
  }
});

test('bad configurations are refused with their reason', () => {
  for (const { error, ...config } of lines('bad_configurations.jsonl')) {
    assert.throws(() => build(config), configError(error), config.source);
  }
});
