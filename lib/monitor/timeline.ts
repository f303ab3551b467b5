// Puts the addon's clock on the timeline of `performance.now()`.
import { inspect } from 'node:util';
import type { NativeProbe } from './binding.js';

const READINGS = 6;

/** It takes a millisecond to load, and a megabyte. */
export const perfHooks = (): typeof import('node:perf_hooks') => require('node:perf_hooks');

/** Node's own events are stamped with `performance.now()`. A test runner may have put a browser's in their place. */
function referenceClock(): () => number {
  const { Event } = globalThis;
  if (typeof Event === 'function' && inspect.custom in Event.prototype) return () => new Event('').timeStamp;
  const { performance } = perfHooks();
  return () => performance.now();
}

/** The `uv_hrtime` of that timeline's zero, in milliseconds. The probe must have no origin yet. */
export function measureOrigin(native: NativeProbe): number {
  const reference = referenceClock();
  let uncertainty = Infinity;
  let origin = 0;
  for (let reading = 0; reading < READINGS; reading++) {
    const before = native.now();
    const time = reference();
    const after = native.now();
    if (after - before >= uncertainty) continue;
    uncertainty = after - before;
    origin = (before + after) / 2 - time;
  }
  return origin;
}
