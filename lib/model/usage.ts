// The memory and CPU time that are shown beside the loop.
import type { Frame } from './frame.js';
import { highest, sum } from './numbers.js';
import type { RequestContext } from './stall.js';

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

/** In bytes, of all processes under one memory limit. `used` leaves out the cache of files. */
export interface ContainerMemory {
  used: number;
  limit: number;
}

/** In bytes, as they were last read. */
export interface FullHeap {
  used: number;
  limit: number;
  /** What was in use before the thread's last busy stretch. */
  before: number;
  /** In the words of V8 or Node. */
  reason: string;
}

export interface OutOfHeap extends FullHeap {
  /** Whether it filled up in the last busy stretch, and not over many. */
  sudden: boolean;
  /** Of that stretch. */
  duration: number;
  /** Who ran for most of a sudden growth, and otherwise at the end. The user's own function if one was on the stack. */
  caller: Frame | null;
  stack: Frame[];
  context?: RequestContext;
}

export const cpuTimeOf = ({ cpuUser, cpuSystem }: Pick<Usage, 'cpuUser' | 'cpuSystem'>): number =>
  cpuUser + cpuSystem;

export function joinUsage(all: readonly (WindowUsage | undefined)[]): WindowUsage | undefined {
  const measured = all.filter((each) => each !== undefined);
  if (measured.length === 0) return undefined;
  const sizes = SIZES.map((name) => [name, highest(measured, (each) => each[name])]);
  return { ...(Object.fromEntries(sizes) as Sizes), cpuTime: sum(measured, ({ cpuTime }) => cpuTime) };
}
