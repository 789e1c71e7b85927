// Reads and replays the common vectors. tests/vectors/README.md describes every field.

import assert from 'node:assert/strict';
import { readFileSync, readdirSync } from 'node:fs';

import { ConfigError, Limiter, ManualClock } from 'rillgate';

const FOLDER = new URL('../../../tests/vectors/', import.meta.url);

export const files = (folder) =>
  readdirSync(new URL(folder, FOLDER))
    .filter((name) => name.endsWith('.jsonl'))
    .map((name) => `${folder}/${name}`);

export function lines(file) {
  const texts = readFileSync(new URL(file, FOLDER), 'utf8').trimEnd().split('\n');
  return texts.map((text, index) => ({ ...JSON.parse(text), source: `${file}:${index + 1}` }));
}

export function nanoseconds(time) {
  const [seconds, fraction = ''] = time.split('.');
  return BigInt(seconds + fraction.padEnd(9, '0'));
}

export function milliseconds(time) {
  if (time === undefined) return undefined;
  return time === 'never' ? Infinity : Number(nanoseconds(time)) / 1e6;
}

export function cases(file) {
  const all = [];
  for (const line of lines(file)) {
    if (line.case) all.push({ name: line.case, configs: [], steps: [] });
    else all.at(-1)[line.do ? 'steps' : 'configs'].push(line);
  }
  return all;
}

/** A trace recorded from Guava, as a case. */
export function guava(file) {
  const time = (us) => `${Math.floor(us / 1e6)}.${String(us % 1e6).padStart(6, '0')}`;
  const [{ warmup_s, ...config }, ...events] = lines(file);
  const step = ({ t_us, set_rate, max_wait_us, wait_us, ...rest }) => {
    if (set_rate) return { ...rest, at: time(t_us), do: 'set_rate', rate: set_rate };
    const answer = wait_us === null ? { allowed: false } : { allowed: true, wait: time(wait_us) };
    const call = { at: time(t_us), do: 'reserve', max_wait: time(max_wait_us) };
    return { ...rest, ...call, ...answer, tolerance: time(50) };
  };
  return { configs: [{ ...config, warmup: warmup_s?.toString() }], steps: events.map(step) };
}

function checkFields(line, known) {
  const unknown = Object.keys(line).filter(
    (it) => it !== 'source' && !known.split(' ').includes(it),
  );
  assert.deepEqual(unknown, [], line.source);
}

export function build(config, setup) {
  checkFields(config, 'rate algorithm burst start_empty buckets queue warmup cold_factor max_keys');
  const { rate, algorithm, burst, buckets, queue } = config;
  return new Limiter(rate, {
    ...{ algorithm, burst, buckets, queue, ...setup },
    startEmpty: config.start_empty,
    warmupMs: milliseconds(config.warmup),
    coldFactor: config.cold_factor,
    maxKeys: config.max_keys,
  });
}

/** A check for `assert.throws`. The vectors spell options as Rust does. */
export function configError(fragment) {
  const text = fragment
    .replace(/^warmup/, 'warmupMs')
    .replace(/start_empty|cold_factor|max_keys/, (name) =>
      name.replace(/_(.)/, (_, letter) => letter.toUpperCase()),
    );
  return (error) => error instanceof ConfigError && error.message.includes(text);
}

/** Each is given `call(name, ...args)`, which calls the limiter's method or its twin. */
const ACTIONS = {
  try: (call, key, { cost }) => call('tryAcquire', key, cost),
  decide: (call, key, { cost }) => call('decide', key, cost),
  peek: (call, key, { cost }) => call('peek', key, cost),
  charge: (call, key, { cost }) => call('charge', key, cost),
  reserve: (call, key, { cost, max_wait }) =>
    call('reserve', key, { cost, maxWaitMs: milliseconds(max_wait) }),
  settle: (_call, _key, { of, cost = 1 }, named) => named.get(of).settle(cost),
  pause: (call, key, step) => call('pause', key, milliseconds(step.for)),
  pause_all: (call, _key, step) => call('pause', undefined, milliseconds(step.for)),
  reset: (call, key) => call('reset', key),
  clear: (call) => call('clear'),
  set_rate: (call, _key, { rate, burst }) => call('setRate', rate, { burst }),
};

const STEP_FIELDS =
  'at do key cost as max_wait of for rate burst times every numbered ' +
  'admitted allowed limit remaining retry_after reset_after wait part tolerance error';

function check(step, admitted, decision) {
  const standing = step.part === undefined ? decision : decision.limits[step.part];
  const { limit, remaining, retryAfterMs, resetAfterMs } = standing ?? {};
  const where = (field, found) => `${step.source}: ${field} is ${found}, not ${step[field]}`;

  const counts = { admitted, allowed: decision?.allowed, limit, remaining };
  for (const [field, found] of Object.entries(counts)) {
    if (field in step) assert.equal(found, step[field], where(field, found));
  }
  const waits = { retry_after: retryAfterMs, reset_after: resetAfterMs, wait: decision?.waitMs };
  for (const [field, found] of Object.entries(waits)) {
    if (!(field in step)) continue;
    const expected = milliseconds(step[field]);
    // A double has no room for the last nanoseconds of a wait of weeks.
    const slack = milliseconds(step.tolerance ?? '0') + found * 4 * Number.EPSILON;
    const isNear = found < Infinity && Math.abs(found - expected) <= slack;
    assert.ok(found === expected || isNear, where(field, `${found} ms`));
  }
}

/** Runs a case on each of its limiters, with `subject` for the steps that have no key. */
export async function replay({ configs, steps }, subject, store, suffix = '') {
  assert.ok(configs.length > 0 && steps.length > 0);
  for (const config of configs) {
    const [clock, named] = [new ManualClock(), new Map()];
    const limiter = build(config, { clock, store, name: store && config.source });
    const call = (name, ...args) => limiter[name + suffix](...args);
    for (const step of steps) {
      checkFields(step, STEP_FIELDS);
      const [start, every] = [step.at, step.every ?? '0'].map(nanoseconds);
      const key = step.key ?? subject;
      let [admitted, last] = [0, undefined];
      for (let repeat = 0; repeat < (step.times ?? 1); repeat++) {
        if (repeat === 0 || every > 0n) clock.setNs(start + BigInt(repeat) * every);
        const act = () => ACTIONS[step.do](call, step.numbered ? key + repeat : key, step, named);
        if (step.error)
          await assert.rejects(async () => act(), configError(step.error), step.source);
        else last = suffix ? await act() : act();
        if (typeof last === 'boolean') last = { allowed: last };
        if (last?.allowed) admitted++;
      }
      if (step.as) named.set(step.as, last);
      check({ ...step, source: `${step.source} on ${config.source}` }, admitted, last);
    }
  }
}
