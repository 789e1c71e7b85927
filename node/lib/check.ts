/** Checks of arguments. A wrong type is a TypeError, and a wrong value a RangeError. */

/** A key: any string, or `undefined` for none. */
export type Key = string | undefined;

function describe(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  return Buffer.isBuffer(value) ? 'a Buffer' : `a value of type ${typeof value}`;
}

export function wrongType(what: string, wanted: string, value: unknown): TypeError {
  const error = new TypeError(`${what} must be ${wanted}, not ${describe(value)}`);
  return Object.assign(error, { code: 'ERR_INVALID_ARG_TYPE' });
}

function wrongNumber(what: string, wanted: string, value: unknown): Error {
  if (typeof value !== 'number') return wrongType(what, wanted, value);
  const error = new RangeError(`${what} must be ${wanted}, not ${String(value)}`);
  return Object.assign(error, { code: 'ERR_OUT_OF_RANGE' });
}

export function wrongKey(key: unknown): TypeError {
  const error = wrongType('a key', 'a string or undefined', key);
  error.message += ': write String(key). An amount is a cost, which comes after the key';
  return error;
}

export function checkKey(key: unknown): Key {
  if (typeof key === 'string' || key === undefined) return key;
  throw wrongKey(key);
}

export function checkCount(what: string, count: unknown): number {
  if (Number.isSafeInteger(count) && (count as number) >= 0) return count as number;
  throw wrongNumber(what, 'a whole number from 0 to 2 ** 53 - 1', count);
}

export function checkTime(what: string, time: unknown): number {
  if (typeof time === 'number' && time >= 0) return time;
  throw wrongNumber(what, 'a number of milliseconds, 0 or more', time);
}

interface Types {
  string: string;
  number: number;
  boolean: boolean;
  function: (...args: never[]) => unknown;
}

/** A check that a value has a type. */
export function ofType<T extends keyof Types>(type: T): (what: string, value: unknown) => Types[T] {
  return (what, value) => {
    if (typeof value === type) return value as Types[T];
    throw wrongType(what, `a ${type}`, value);
  };
}

export const checkText = ofType('string');
export const checkFunction = ofType('function');

/** Checks that `options` is an object with no names but these. */
export function checkNames(options: unknown, names: readonly string[]): void {
  if (typeof options !== 'object' || options === null) {
    throw wrongType('options', `an object with any of ${names.join(', ')}`, options);
  }
  for (const name in options) {
    if (!names.includes(name)) {
      const error = new TypeError(`${name} is not an option: write one of ${names.join(', ')}`);
      throw Object.assign(error, { code: 'ERR_INVALID_ARG_VALUE' });
    }
  }
}

/** What the constructors of results ask for. They are given native objects, which must be theirs. */
export const MAKER = Symbol();

export function checkMaker(maker: unknown): void {
  if (maker !== MAKER) throw new TypeError('this is a result, which only rillgate can make');
}
