import { AssertionError } from 'node:assert';
import { checkDuration, checkKeys, invalidArgument } from '../core/errors.js';
import { monitor, type Stall } from '../index.js';

export interface NoStallOptions {
  /** The shortest busy stretch that fails, in milliseconds. Default 50. */
  threshold?: number;
  /** Take stacks from V8's sampling profiler, as in `monitor()`. Default `false`. */
  profile?: boolean;
}

const STALLS_LISTED = 5;

/** Time in which the machine did not let the process run is no fault of the code under test. */
function ownTime({ duration, causes }: Stall): number {
  return duration - causes.descheduled - causes.suspended;
}

/**
 * Runs `fn` and resolves to its result. If it blocks the loop for `threshold` or longer, rejects
 * with an AssertionError that names the culprit and has the `stalls`.
 */
export async function assertNoStall<Result>(
  fn: () => Result,
  options: NoStallOptions = {},
): Promise<Awaited<Result>> {
  if (typeof fn !== 'function') throw invalidArgument('fn', 'a function', fn);
  checkKeys('options', options, ['threshold', 'profile']);
  const { threshold = 50, profile } = options;
  checkDuration('threshold', threshold);

  const stalls: Stall[] = [];
  const loop = monitor({ stallThreshold: threshold, timers: false, profile }).on('stall', (stall) => {
    if (ownTime(stall) >= threshold) stalls.push(stall);
  });
  let result: Awaited<Result>;
  try {
    result = await fn();
  } finally {
    loop.stop();
  }
  if (stalls.length === 0) return result;

  const worst = stalls.toSorted((a, b) => b.duration - a.duration).slice(0, STALLS_LISTED);
  const rest = stalls.length > worst.length ? [`and ${stalls.length - worst.length} more`] : [];
  const message = [`The event loop was blocked for ${threshold} ms or more:`, ...worst, ...rest].join('\n  ');
  throw Object.assign(new AssertionError({ message, operator: 'assertNoStall' }), { stalls });
}
