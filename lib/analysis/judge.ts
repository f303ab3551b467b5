// Decides the kind of a stall or a block, and whom it suspects.
import { isApplicationFrame } from '../model/frame.js';
import type { RawStall } from '../model/record.js';
import type { Cause, StallKind } from '../model/stall.js';
import { unwatchedTime } from './causes.js';
import { findSuspect, type Suspect } from './culprit.js';
import { isLoadingAtStartUp } from './loading.js';
import { type CodeSample, weightOf } from './samples.js';

// A program whose loop has been idle for this long has started.
const START_UP_WAIT_MS = 5000;

export interface Judgement {
  kind: StallKind;
  suspect: Suspect | null;
  /** The samples that say what it was doing, and for which request. */
  telling: CodeSample[];
}

const runsApplication = ({ stack }: CodeSample): boolean => stack.some(isApplicationFrame);

/** The code that happened to run is not to blame for time taken from the process, or not watched. */
function isBlameless(raw: RawStall, causes: Record<Cause, number>, threshold: number): boolean {
  const own = raw.duration - unwatchedTime(raw) - causes.descheduled - causes.suspended;
  return own < threshold / 2 || (causes.cpu + causes.gc < threshold && own < causes.suspended);
}

/** Takes all of `raw` for one piece of work, so it never finds overload. `all` have been weighed. */
export function judge(
  raw: RawStall,
  causes: Record<Cause, number>,
  all: CodeSample[],
  threshold: number,
): Judgement {
  // Any allocation can set off the collection of what other code left behind.
  const mayAccuse = ({ state }: CodeSample): boolean =>
    state !== 'gc' || causes.gc > causes.cpu + causes['sync-wait'];
  const finding = (kind: StallKind, telling: CodeSample[]): Judgement =>
    isBlameless(raw, causes, threshold)
      ? { kind, suspect: null, telling: [] }
      : { kind, suspect: findSuspect(telling.filter(mayAccuse)), telling };
  const ownShare = 1 - (causes.descheduled + causes.suspended) / raw.duration;
  if (raw.expected > 0 && (raw.duration - raw.expected) * ownShare < threshold) {
    return finding(
      'expected',
      all.filter(({ expected }) => expected),
    );
  }

  const isStarting = raw.earlierWait < START_UP_WAIT_MS && !raw.serving;
  const isLoading = ({ stack, context }: CodeSample): boolean =>
    isStarting && context?.store === undefined && isLoadingAtStartUp(stack);
  const loading = new Set(all.filter(isLoading));
  const rest = all.filter((sample) => !sample.expected && !loading.has(sample));
  const otherCode = weightOf(rest.filter(runsApplication));
  if (weightOf([...loading]) > otherCode && otherCode * ownShare < threshold) return finding('loading', all);
  // Much of a chain's time falls between its callbacks, and that says nothing of who keeps it going.
  return finding('block', raw.starvation ? rest.filter(runsApplication) : rest);
}
