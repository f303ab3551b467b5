import { performance } from 'node:perf_hooks';

/** Milliseconds since 1970. `performance.timeOrigin` would miss every correction of the clock. */
export function wallClockOf(instant: number): number {
  return Date.now() - (performance.now() - instant);
}
