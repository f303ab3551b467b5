// Checks the JSON of a file that a user hands us.
import { isRecord, mustBe } from './errors.js';

/** A list holds the shape of its items. A field whose name ends in `?` may be null or missing. */
export type Shape = 'number' | 'string' | Rule | [Shape] | { [field: string]: Shape };

/** Returns what was expected, if the value is not that. */
export type Rule = (value: unknown) => string | undefined;

export function check(value: unknown, shape: Shape, path: string): void {
  const refuse = (expected: string): Error =>
    mustBe('ERR_LOOPSCOPE_INVALID_ARGUMENT', path || 'it', expected, value);
  if (shape === 'string') {
    if (typeof value !== 'string') throw refuse('a string');
  } else if (shape === 'number') {
    if (!Number.isFinite(value)) throw refuse('a number');
  } else if (typeof shape === 'function') {
    const expected = shape(value);
    if (expected) throw refuse(expected);
  } else if (Array.isArray(shape)) {
    if (!Array.isArray(value)) throw refuse('a list');
    for (const [index, item] of value.entries()) check(item, shape[0], `${path}[${index}]`);
  } else {
    if (!isRecord(value)) throw refuse('an object');
    for (const [field, fieldShape] of Object.entries(shape)) {
      const name = field.replace('?', '');
      if (name === field || value[name] != null)
        check(value[name], fieldShape, path ? `${path}.${name}` : name);
    }
  }
}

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
    Number.isInteger(value) && !between(0, length - 1)(value) ? undefined : `an index below ${length}`;
}
