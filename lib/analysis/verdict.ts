// A run in two sentences.
import { basename } from 'node:path';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import { scriptName } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { CulpritTotal, Run, StallRecord, ThreadResult } from '../model/run.js';

const SATURATED = { utilization: 0.85, forAtLeast: 1000 };
const START_UP_PAUSES = 1000;
const ALWAYS_A_HANG = 1000;

export interface Verdict {
  status: 'hung' | 'blocked' | 'saturated' | 'slow-start' | 'healthy' | 'unmeasured';
  headline: string;
  detail: string;
}

/** Whether a thread's last stall came before it had spent long on anything else. */
function stalledOnlyAtStart({ stalls, snapshot }: ThreadResult): boolean {
  const end = Math.max(snapshot.start, ...stalls.map(({ start, duration }) => start + duration));
  const between = end - snapshot.start - sum(stalls, ({ duration }) => duration);
  return between < START_UP_PAUSES;
}

/** Ctrl-C can also land in an ordinary stall, one that would have ended like the others. */
function isFinalHang({ worst }: CulpritTotal, culprits: readonly CulpritTotal[]): boolean {
  const outlasts = ({ worst: other }: CulpritTotal): boolean =>
    other.unfinished || other.diagnosis === 'loading' || other.duration < worst.duration;
  return worst.unfinished && (worst.duration >= ALWAYS_A_HANG || culprits.every(outlasts));
}

/** A final hang first and module loading last; otherwise by time. */
export function byUrgency(culprits: readonly CulpritTotal[]): CulpritTotal[] {
  const urgency = (culprit: CulpritTotal): number => {
    if (isFinalHang(culprit, culprits)) return 2;
    return culprit.worst.diagnosis === 'loading' ? 0 : 1;
  };
  return culprits.toSorted((a, b) => urgency(b) - urgency(a));
}

/** The thread that most needs a look comes first. */
export function byConcern(threads: readonly ThreadResult[]): ThreadResult[] {
  return threads.toSorted((a, b) => b.blocked - a.blocked || b.snapshot.busyTime - a.snapshot.busyTime);
}

/** Who or what to name for a stall, as the subject of a sentence. */
export function subjectOf({ culprit, diagnosis, phase }: StallRecord, nameless?: string): string {
  if (diagnosis === 'loading') return 'Loading modules';
  if (diagnosis === 'descheduled') return 'A busy host';
  if (culprit) return printable(culprit.function || nameless || `${basename(culprit.file)}:${culprit.line}`);
  if (diagnosis === 'suspended') return 'A pause of the process';
  if (diagnosis === 'gc') return 'Garbage collection';
  return `Code in the ${phase} phase`;
}

function loopOf({ threadId }: StallRecord): string {
  return threadId === 0 ? 'the event loop' : "a worker's event loop";
}

function hung({ worst }: CulpritTotal): Verdict {
  const where = worst.culprit ? subjectOf(worst) : `the ${worst.phase} phase`;
  return {
    status: 'hung',
    headline: `${worst.threadId === 0 ? 'The program' : 'A worker'} was stuck in ${where} when it ended`,
    detail: `Its event loop had not turned for ${formatDuration(worst.duration)}. No timer, request or signal handler could run in that time.`,
  };
}

function blocked(run: Run, culprits: CulpritTotal[]): Verdict {
  const [{ worst, total, count }] = culprits;
  const stalls = sum(culprits, (each) => each.count);
  const all = formatDuration(sum(culprits, (each) => each.total));
  const longest = formatDuration(culprits.reduce((most, each) => Math.max(most, each.worst.duration), 0));
  const limit = `of ${run.threshold} ms or more`;
  const share =
    stalls > count
      ? `That is ${count} of ${formatCount(stalls, 'stall')} ${limit}, which took ${all} in all.`
      : `That is ${stalls === 1 ? 'the only stall' : `all ${formatCount(stalls, 'stall')}`} ${limit}.`;
  return {
    status: 'blocked',
    headline: `${subjectOf(worst)} blocked ${loopOf(worst)} for ${formatDuration(total)}`,
    detail: `${share} Timers and I/O had to wait for up to ${longest}.`,
  };
}

function isSaturated({ snapshot, blocked }: ThreadResult): boolean {
  const busy = snapshot.busyTime - blocked;
  return busy >= SATURATED.forAtLeast && busy >= SATURATED.utilization * (snapshot.elapsed - blocked);
}

/** For a run with no stall, or none but those of loading modules at the start. */
function unblocked({ threads, threshold, directory, profiled, culprits: [loading] }: Run): Verdict {
  const noStall = loading
    ? `Loading modules took ${formatDuration(loading.total)}. There was no other stall of ${threshold} ms or more`
    : `There was no stall of ${threshold} ms or more`;
  const saturated = threads.find(isSaturated);
  if (saturated) {
    const next = profiled ? 'The .cpuprofile shows' : 'Run again with --profile to see';
    return {
      status: 'saturated',
      headline: 'Nothing blocked the event loop, but it had little time to spare',
      detail: `${noStall}, yet ${scriptName(saturated, directory)} was busy for ${formatShare(saturated.snapshot.utilization)} of the time, so more work would queue. ${next} where the time goes.`,
    };
  }
  if (loading) {
    return {
      status: 'slow-start',
      headline: 'The event loop was healthy once the modules had loaded',
      detail: `${noStall}.`,
    };
  }
  const delay = threads.reduce((most, { snapshot }) => Math.max(most, snapshot.delay.max), 0);
  return {
    status: 'healthy',
    headline: 'The event loop was healthy',
    detail: `${noStall}, and nothing had to wait longer than ${formatDuration(delay)}. If the program is slow, it is waiting for something else, such as a database or the network.`,
  };
}

export function verdictOn(run: Run): Verdict {
  if (run.threads.length === 0) {
    return {
      status: 'unmeasured',
      headline: 'Nothing was measured',
      detail: 'The command started no Node program, or cleared NODE_OPTIONS.',
    };
  }
  const culprits = byUrgency(run.culprits);
  const onlyLoading = culprits.every(({ worst }) => worst.diagnosis === 'loading');
  if (onlyLoading && run.threads.every(stalledOnlyAtStart)) return unblocked(run);
  return isFinalHang(culprits[0], culprits) ? hung(culprits[0]) : blocked(run, culprits);
}
