// The order in which every report lists culprits and threads.
import type { Culprit, ThreadSummary } from '../model/summary.js';
import { blamesCode, FINAL_HANG_MS, isFault, isProgramsFault } from './diagnosis.js';

/** Without the time for which the whole process was paused. */
export function blamedTime({ total, causes }: Pick<Culprit, 'total' | 'causes'>): number {
  return total - causes.suspended;
}

/** Ctrl-C can also land in an ordinary stall, one that would have ended like the others. */
export function isFinalHang(culprit: Culprit, all: readonly Culprit[]): boolean {
  const outlasts = (other: Culprit): boolean =>
    other.unfinished || !isFault(other) || other.longest < culprit.longest;
  const stuck = culprit.unfinished && isFault(culprit) && blamesCode(culprit);
  return stuck && (culprit.longest >= FINAL_HANG_MS || all.every(outlasts));
}

/** A worker may be there to block, and a busy host is not the program's doing. */
export const isMainLoopFault = (culprit: Culprit): boolean => isProgramsFault(culprit) && !culprit.inWorker;

/** A final hang, the faults of main loops, other faults, then the rest; within each, by time. */
export function byUrgency<Each extends Culprit>(culprits: readonly Each[]): Each[] {
  const urgency = (culprit: Culprit): number =>
    isFinalHang(culprit, culprits) ? 3 : Number(isMainLoopFault(culprit)) + Number(isFault(culprit));
  return culprits.toSorted((a, b) => urgency(b) - urgency(a) || blamedTime(b) - blamedTime(a));
}

/** The thread that most needs a look comes first. */
export function byConcern<Thread extends ThreadSummary>(threads: readonly Thread[]): Thread[] {
  return threads.toSorted((a, b) => b.blocked - a.blocked || b.snapshot.busyTime - a.snapshot.busyTime);
}
