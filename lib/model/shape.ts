// Checks the JSON of a file that a user hands us.
import { byName } from './counters.js';
import { isRecord, mustBe } from './errors.js';

/** A list holds the shape of its items. A field whose name ends in `?` may be null or missing. */
export type Shape = 'number' | 'string' | Rule | [Shape] | { [field: string]: Shape };

/** Returns what was expected, if the value is not that. */
export type Rule = (value: unknown) => string | undefined;

/** Its path is put together only once there is one, since a history has millions of values. */
interface Mismatch {
  path: string;
  expected: string;
  value: unknown;
}

const knownFields = new WeakMap<object, { name: string; isOptional: boolean; inner: Shape }[]>();

function fieldsOf(shape: Record<string, Shape>) {
  let fields = knownFields.get(shape);
  if (!fields) {
    fields = Object.entries(shape).map(([field, inner]) => ({
      name: field.replace('?', ''),
      isOptional: field.endsWith('?'),
      inner,
    }));
    knownFields.set(shape, fields);
  }
  return fields;
}

function mismatchIn(value: unknown, shape: Shape): Mismatch | undefined {
  if (shape === 'string')
    return typeof value === 'string' ? undefined : { path: '', expected: 'a string', value };
  if (shape === 'number')
    return Number.isFinite(value) ? undefined : { path: '', expected: 'a number', value };
  if (typeof shape === 'function') {
    const expected = shape(value);
    return expected ? { path: '', expected, value } : undefined;
  }
  if (Array.isArray(shape)) {
    if (!Array.isArray(value)) return { path: '', expected: 'a list', value };
    for (let index = 0; index < value.length; index++) {
      const found = mismatchIn(value[index], shape[0]);
      if (found) return { ...found, path: `[${index}]${found.path}` };
    }
    return undefined;
  }
  if (!isRecord(value)) return { path: '', expected: 'an object', value };
  for (const { name, isOptional, inner } of fieldsOf(shape)) {
    const found = isOptional && value[name] == null ? undefined : mismatchIn(value[name], inner);
    if (found) return { ...found, path: `.${name}${found.path}` };
  }
  return undefined;
}

export function check(value: unknown, shape: Shape, path: string): void {
  const found = mismatchIn(value, shape);
  if (!found) return;
  const name = (path + found.path).replace(/^\./, '') || 'it';
  throw mustBe('ERR_LOOPSCOPE_INVALID_ARGUMENT', name, found.expected, found.value);
}

/** These fields, each with that shape. */
export const all = (shape: Shape, ...names: string[]): Record<string, Shape> => byName(names, () => shape);

export function between(least: number, most: number): Rule {
  return (value) =>
    typeof value === 'number' && value >= least && value <= most
      ? undefined
      : `a number from ${least} to ${most}`;
}

export function oneOf(...allowed: readonly unknown[]): Rule {
  return (value) => (allowed.includes(value) ? undefined : `one of ${allowed.join(', ')}`);
}

export function indexInto({ length }: readonly unknown[]): Rule {
  return (value) =>
    Number.isInteger(value) && (value as number) >= 0 && (value as number) < length
      ? undefined
      : `an index below ${length}`;
}
