import type { Monitor } from '../index.js';
import { invalidArgument, invalidOption } from '../model/errors.js';

/** By shape, so that an object from another copy of a package passes too. */
function hasMethods(value: unknown, methods: readonly string[]): boolean {
  return methods.every((method) => typeof Object(value)[method] === 'function');
}

export function checkMonitor(loop: Monitor): void {
  if (!hasMethods(loop, ['snapshot', 'on', 'off'])) {
    throw invalidArgument('loop', 'the result of monitor()', loop);
  }
}

/** For an option that may be left out. */
export function checkMethods(name: string, value: unknown, expected: string, methods: string[]): void {
  if (value !== undefined && !hasMethods(value, methods)) throw invalidOption(name, expected, value);
}
