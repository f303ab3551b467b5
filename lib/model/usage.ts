// The memory and CPU time that are shown beside the loop.
import { highest, sum } from './numbers.js';

/** In bytes. `resident` is of the whole process, and the others are of one thread. */
export const SIZES = ['heapUsed', 'heapLimit', 'external', 'resident'] as const;
/**
 * In the order of native/layout.h. The CPU times are the process's milliseconds so far, and `at` is when
 * they were read.
 */
export const USAGE_FIELDS = [...SIZES, 'cpuUser', 'cpuSystem', 'at'] as const;

export type Sizes = Record<(typeof SIZES)[number], number>;

/** The latest readings. One that was not taken is 0. */
export type Usage = Record<(typeof USAGE_FIELDS)[number], number>;

/** The largest sizes that were seen in a span of time. */
export interface WindowUsage extends Sizes {
  /** The milliseconds that all threads of the process ran in it. */
  cpuTime: number;
}

export const cpuTimeOf = ({ cpuUser, cpuSystem }: Pick<Usage, 'cpuUser' | 'cpuSystem'>): number =>
  cpuUser + cpuSystem;

export function joinUsage(all: readonly (WindowUsage | undefined)[]): WindowUsage | undefined {
  const measured = all.filter((each) => each !== undefined);
  if (measured.length === 0) return undefined;
  const sizes = SIZES.map((name) => [name, highest(measured, (each) => each[name])]);
  return { ...(Object.fromEntries(sizes) as Sizes), cpuTime: sum(measured, ({ cpuTime }) => cpuTime) };
}
