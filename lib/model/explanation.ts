// What `loopscope explain` finds. `--json` prints these as they are.
import type { MapFailure } from './frame.js';
import type { Phase } from './phases.js';
import type { Resource } from './resources.js';

export type Kind =
  | 'script'
  | 'timeout'
  | 'interval'
  | 'immediate'
  | 'nextTick'
  | 'promise'
  | 'microtask'
  | 'io'
  | 'close'
  | 'exit'
  | 'event'
  | 'other';

export function isMicrotask({ kind }: { kind: Kind }): boolean {
  return kind === 'nextTick' || kind === 'promise' || kind === 'microtask';
}

export interface Callback {
  kind: Kind;
  /** `file:line:column` of the script's line that scheduled it. */
  site: string | null;
  /** The site is in generated code, for this fault of its source map. */
  mapFailure?: MapFailure;
}

export interface Step extends Callback {
  id: number;
  iteration: number;
  phase: Phase;
  resource?: string;
  /** The text of the line at `site`. */
  source: string | null;
  scheduled: number;
  start: number;
  duration: number;
  output: string[];
  /** For a microtask, the `id` of the callback that it followed. */
  parent: number | null;
  /** Node's own. Such a step is left out unless all are asked for. */
  internal: boolean;
  delay?: number;
  lateness?: number;
  /** What ran for the longest while this timer was due, and for how much of that time. */
  blockedBy?: Callback & { id: number; duration: number };
  /** The real phase of a top level that Node loaded while the loop was already turning. */
  ranIn?: Phase;
  /** Set on the one step that stands for the rest of a long run of microtasks. */
  count?: number;
  error?: string;
  /** It was still running when the process ended. */
  unfinished?: true;
}

export interface Wait {
  iteration: number;
  start: number;
  duration: number;
}

export interface Cut {
  reason: 'limit' | 'timeout' | 'size' | 'starvation' | 'interrupt';
  note: string;
  /** The timers and immediates that had yet to run, where that is known. */
  waiting?: Callback[];
  /** What kept the loop alive, if the script was stopped from outside and between its callbacks. */
  resources?: Resource[];
}

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  cut: Cut | null;
}

export interface Timeline extends Outcome {
  script: string;
  node: string;
  steps: Step[];
  /** One for each iteration's poll. */
  waits: Wait[];
  /** How many of Node's own callbacks are left out of `steps`. */
  folded: number;
}

export interface Order extends Outcome {
  output: string[];
  count: number;
  share: number;
}

export interface Orders {
  script: string;
  node: string;
  runs: number;
  /** Whether all runs printed the same lines and ended alike, so that only order differs. */
  sameLines: boolean;
  /** The most frequent first. */
  orders: Order[];
}
