import type { HrTime } from '@opentelemetry/api';

/** From milliseconds since 1970. */
export function hrTimeOf(wallClock: number): HrTime {
  return [Math.floor(wallClock / 1000), Math.floor((wallClock % 1000) * 1e6)];
}
