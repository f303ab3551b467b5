// What report.html carries for its script: the summary, and what only its charts need.

import type { NamedRow } from '../../model/busy-rows.js';
import type { CallNode } from '../../model/call-tree.js';
import type { PoolLane } from '../../model/counters.js';
import type { Frame } from '../../model/frame.js';
import type { Phase } from '../../model/phases.js';
import type { CulpritTotal } from '../../model/run.js';
import type { Snapshot } from '../../model/snapshot.js';
import type { Summary, ThreadSummary } from '../../model/summary.js';
import type { Sizes } from '../../model/usage.js';

export type Owner = 'program' | 'dependency' | 'node';

/** Every frame on the page is one. The data has each once, and `{ "#": index }` where it is used. */
export interface PageFrame extends Frame {
  owner: Owner;
}

/** Columns with one entry for each window. Those that may be missing would hold only zeros. */
export interface PageTimeline {
  starts: number[];
  end: number;
  longestDelay: number[];
  meanDelay: number[];
  /** This, `gc` and `phases` are shares of the window. */
  utilization: number[];
  gc?: number[];
  phases: Partial<Record<Phase, number[]>>;
  pool: Partial<Record<PoolLane, number[]>>;
  /** In megabytes. */
  memory?: Partial<Record<keyof Sizes, number[]>>;
  /** The process's CPU time, as a share of the window: 1 for each core that it kept busy. */
  cpu?: number[];
  /** How many stalls began in the window that are not in `stalls`. */
  unlisted?: number[];
}

/** Its instants count from the start of the run. */
export interface PageThread extends Omit<ThreadSummary, 'snapshot' | 'topFunctions'> {
  label: string;
  topFunctions: NamedRow[];
  snapshot: Pick<Snapshot, 'elapsed' | 'iterations' | 'utilization' | 'stalls'>;
  timeline: PageTimeline;
  stallTree: CallNode<Frame>;
  busyTree: CallNode<Frame>;
}

export interface PageCulprit extends Omit<CulpritTotal, 'worst'> {
  /** The total in the rows of its function, where `total` is that of whole callbacks. Absent if it has no row. */
  functionTotal?: number;
}

export interface PageData extends Omit<Summary, 'threads' | 'culprits'> {
  /** Most urgent first. */
  culprits: PageCulprit[];
  /** The one that most needs a look comes first. */
  threads: PageThread[];
  /** What was folded or left out, in sentences. */
  folded: string[];
  /** For a history, instants count from here, so that round numbers are round times of day. */
  midnight?: number;
}

export function unpack(lines: string): PageData {
  const [frames, data] = lines.split('\n');
  const table: PageFrame[] = JSON.parse(frames);
  return JSON.parse(data, (_, value) => table[value?.['#']] ?? value);
}
