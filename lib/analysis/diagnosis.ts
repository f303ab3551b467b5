// What a stall calls for, and whether it counts against the program.
import type { Frame } from '../model/frame.js';
import { largest } from '../model/numbers.js';
import type { Diagnosis, StallRecord } from '../model/run.js';
import type { StallFacts } from '../model/stall.js';

/** A thread that ends in a stall this long is taken to have been stuck. */
export const FINAL_HANG_MS = 1000;

type Evidence = Pick<StallFacts, 'duration' | 'kind' | 'starvation' | 'unfinished' | 'cause' | 'causes'>;
type Diagnosed = Pick<StallRecord, 'diagnosis'>;

/** Time taken from the process is the diagnosis only if the rest would have been no stall. */
export function diagnosisOf(facts: Evidence, threshold: number): Diagnosis {
  const { duration, kind, starvation, unfinished, cause, causes } = facts;
  const { descheduled, suspended, ...own } = causes;
  const heldUp = duration - descheduled - suspended < threshold;
  if (heldUp && cause === 'suspended') return cause;
  if (kind === 'expected') return kind;
  if (kind === 'loading' && !(unfinished && duration >= FINAL_HANG_MS)) return kind;
  if (heldUp && cause === 'descheduled') return cause;
  if (kind === 'overload') return kind;
  const ownCause = largest(own);
  return starvation && (ownCause === 'cpu' || ownCause === 'unknown') ? 'starvation' : ownCause;
}

/** Whether it counts against the program. The others are shown, but fail no gate. */
export function isFault({ diagnosis }: Diagnosed): boolean {
  return diagnosis !== 'loading' && diagnosis !== 'expected' && diagnosis !== 'suspended';
}

/** False where the code that a stall happens to catch differs from one run to the next. */
export function blamesCode({ diagnosis }: Diagnosed): boolean {
  return !['loading', 'overload', 'descheduled', 'suspended'].includes(diagnosis);
}

/** The line to look at: the user's own if one was on the stack. */
export function blamedFrame(stall: Diagnosed & Pick<StallFacts, 'caller' | 'culprit'>): Frame | null {
  return blamesCode(stall) ? (stall.caller ?? stall.culprit) : null;
}

/** Whether its wait for a CPU was mostly the doing of the container's limit. */
export function isThrottled({ throttled, causes }: Pick<StallFacts, 'throttled' | 'causes'>): boolean {
  return throttled > causes.descheduled / 2;
}
