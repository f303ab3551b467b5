// A run in a few sentences. docs/profiling.md states the rules.
import { basename } from 'node:path';
import type { Distribution } from '../model/distribution.js';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import { blameOf, routeOf, scriptName, sharesOf } from '../model/names.js';
import { highest, largest, sum } from '../model/numbers.js';
import type { PoolWork } from '../model/record.js';
import type { CulpritTotal, Diagnosis, Run, StallRecord, ThreadResult } from '../model/run.js';
import { adviceFor, CAPACITY_ADVICE, GC_ADVICE, poolAdvice } from './advice.js';
import { blamedFrame, blamesCode, FINAL_HANG_MS, isFault, isThrottled } from './diagnosis.js';
import { finalPoolOf, gcTimeOf } from './figures.js';

const SATURATED = { utilization: 0.85, leastMs: 1000 };
const GC_BOUND = { shareOfBusy: 0.25, shareOfRun: 0.05, leastMs: 200 };
/** How a person or a supervisor ends a server, and the exit codes that shells and npm make of them. */
const ORDINARY_ENDINGS = [null, 0, 'SIGINT', 'SIGTERM', 'SIGHUP', 130, 143, 129];

/** What to name where there is no code to. */
export const SUBJECTS: Partial<Record<Diagnosis, string>> = {
  loading: 'Loading modules',
  overload: 'Many short callbacks',
  descheduled: 'A busy host',
  suspended: 'A pause of the process',
  gc: 'Garbage collection',
};

interface Finding {
  status:
    | 'hung'
    | 'blocked'
    | 'overloaded'
    | 'pool-saturated'
    | 'gc-bound'
    | 'saturated'
    | 'failed'
    | 'healthy'
    | 'unmeasured';
  headline: string;
  detail: string;
  advice: string | null;
}

export interface Verdict extends Finding {
  /** Whatever else was found, a sentence or a few for each. */
  notes: string[];
}

/** `time` is how long it afflicted the run. */
type TimedFinding = Finding & { time: number };

/** Without the time for which the whole process was paused. */
export function blamedTime({ total, causes }: Pick<CulpritTotal, 'total' | 'causes'>): number {
  return total - causes.suspended;
}

/** Ctrl-C can also land in an ordinary stall, one that would have ended like the others. */
function isFinalHang({ worst }: CulpritTotal, culprits: readonly CulpritTotal[]): boolean {
  const outlasts = ({ worst: other }: CulpritTotal): boolean =>
    other.unfinished || !isFault(other) || other.duration < worst.duration;
  const stuck = worst.unfinished && isFault(worst) && blamesCode(worst);
  return stuck && (worst.duration >= FINAL_HANG_MS || culprits.every(outlasts));
}

/** A worker may be there to block, and a busy host is not the program's doing. */
function isMainLoopFault({ typical }: CulpritTotal): boolean {
  return isFault(typical) && typical.threadId === 0 && typical.diagnosis !== 'descheduled';
}

/** A final hang, the faults of main loops, other faults, then the rest; within each, by time. */
export function byUrgency(culprits: readonly CulpritTotal[]): CulpritTotal[] {
  const urgency = (culprit: CulpritTotal): number =>
    isFinalHang(culprit, culprits) ? 3 : Number(isMainLoopFault(culprit)) + Number(isFault(culprit.typical));
  return culprits.toSorted((a, b) => urgency(b) - urgency(a) || blamedTime(b) - blamedTime(a));
}

/** The thread that most needs a look comes first. */
export function byConcern(threads: readonly ThreadResult[]): ThreadResult[] {
  return threads.toSorted((a, b) => b.blocked - a.blocked || b.snapshot.busyTime - a.snapshot.busyTime);
}

/** Who or what to name for a stall, in a word or a few. */
export function subjectOf(stall: StallRecord, nameless?: string): string {
  const { diagnosis, phase, context } = stall;
  const frame = blamedFrame(stall);
  if (frame)
    return printable(
      frame.function || routeOf(context) || nameless || `${basename(frame.file)}:${frame.line}`,
    );
  if (diagnosis === 'descheduled' && isThrottled(stall)) return "The container's CPU limit";
  return SUBJECTS[diagnosis] ?? `Code in the ${phase} phase`;
}

/** The same in full, with its place and the library that it called. */
export function fullSubjectOf(stall: StallRecord, directory: string): string {
  return (blamesCode(stall) && blameOf(stall, directory)) || subjectOf(stall);
}

/** A sum, worded so that nobody takes it for one stall. */
export function describeSum(time: number, count: number): string {
  return count === 1 ? formatDuration(time) : `${formatDuration(time)} over ${formatCount(count, 'stall')}`;
}

function describeTotal(culprits: readonly CulpritTotal[], timeOf = blamedTime): string {
  return describeSum(
    sum(culprits, timeOf),
    sum(culprits, ({ count }) => count),
  );
}

function loopOf({ threadId }: Pick<StallRecord, 'threadId'>): string {
  return threadId === 0 ? 'the event loop' : "a worker's event loop";
}

function workerNameOf({ threadId, start }: StallRecord, { threads }: Run): string {
  const ranIt = (thread: ThreadResult): boolean =>
    thread.threadId === threadId && thread.stalls.some((stall) => stall.start === start);
  return printable(threads.find(ranIt)?.name ?? '');
}

function hung({ worst }: CulpritTotal, run: Run): Finding {
  const name = workerNameOf(worst, run);
  const worker = name ? `The worker "${name}"` : 'A worker';
  const where = blameOf(worst, run.directory) ?? `the ${worst.phase} phase`;
  const livesOn = run.ending.code === null && run.ending.signal === null;
  return {
    status: 'hung',
    headline: `${worst.threadId === 0 ? 'The program' : worker} was stuck in ${where} when ${livesOn ? 'the recording' : 'it'} ended`,
    detail: `Its event loop had not turned for ${formatDuration(worst.duration)}. No timer, request or signal handler could run in that time.`,
    advice: adviceFor(worst),
  };
}

/** `culprits` has the worst first. */
function blocked(culprits: CulpritTotal[], run: Run): TimedFinding | undefined {
  if (culprits.length === 0) return undefined;
  const [first, ...others] = culprits;
  const { worst, typical, count } = first;
  const name = workerNameOf(worst, run);
  const where = name && `, in the worker "${name}"`;
  const longest = formatDuration(worst.duration - worst.causes.suspended);
  const rest = others.length > 0 ? ` Other blocks took ${describeTotal(others)}.` : '';
  return {
    status: 'blocked',
    headline: `${fullSubjectOf(typical, run.directory)} blocked ${loopOf(typical)} for ${describeTotal([first])}`,
    detail: `Timers and I/O had to wait for ${count === 1 ? 'all of that time' : `up to ${longest}`}${where}.${rest}`,
    advice: adviceFor(typical),
    time: sum(culprits, blamedTime),
  };
}

function overloaded(culprits: CulpritTotal[]): TimedFinding | undefined {
  if (culprits.length === 0) return undefined;
  const [{ worst }] = culprits;
  return {
    status: 'overloaded',
    headline: `More work came in than ${loopOf(worst)} could keep up with`,
    detail: `Short callbacks ran back to back for ${describeTotal(culprits)}. Events had to wait for up to ${formatDuration(worst.duration)}, behind ${formatCount(worst.callbacks, 'callback')} of at most ${formatDuration(worst.longestCallback)} each.`,
    advice: adviceFor(worst),
    time: sum(culprits, blamedTime),
  };
}

/** For how long new work would have waited longer than `limit`. A lane has a count for each millisecond. */
function timeAbove(limit: number, lane: Distribution): number {
  return lane.count - lane.countUpTo(limit);
}

function poolSaturated({ snapshot, poolWork }: ThreadResult, threshold: number): TimedFinding | undefined {
  const pool = finalPoolOf(snapshot);
  if (!pool) return undefined;
  const { size, delay, dnsDelay } = pool;
  const lane = [delay, dnsDelay].find((each) => timeAbove(threshold, each) >= threshold);
  if (!lane) return undefined;
  const time = timeAbove(threshold, lane);
  const shares = sharesOf(poolWork);
  const work = shares ? largest(poolWork as Record<PoolWork, number>) : undefined;
  const [who, why] =
    lane === delay
      ? [
          'fs, crypto, zlib and dns.lookup calls',
          `Its ${formatCount(size, 'thread')} ${size === 1 ? 'was' : 'were'} taken`,
        ]
      : [
          'dns.lookup calls',
          `They may use only half of its ${formatCount(size, 'thread')}, which were taken`,
        ];
  return {
    status: 'pool-saturated',
    headline: `Work waited up to ${formatDuration(lane.max)} for the thread pool`,
    detail: `${why}${shares && ` by ${shares}`}. For ${formatDuration(time)} of the run, ${who} had to queue for more than ${threshold} ms.`,
    advice: poolAdvice(size, lane === delay ? work : 'dns'),
    time,
  };
}

function gcBound(thread: ThreadResult): TimedFinding | undefined {
  const { gc, busyTime, elapsed } = thread.snapshot;
  const time = gcTimeOf(thread.snapshot) ?? 0;
  const { leastMs, shareOfBusy, shareOfRun } = GC_BOUND;
  if (!gc || time < Math.max(leastMs, busyTime * shareOfBusy, elapsed * shareOfRun)) return undefined;
  const kinds = Object.entries(gc);
  const pauses = formatCount(
    sum(kinds, ([, { count }]) => count),
    'pause',
  );
  const longest = formatDuration(highest(kinds, ([, { max }]) => max));
  const shares = sharesOf(Object.fromEntries(kinds.map(([kind, each]) => [kind, each.sum])));
  return {
    status: 'gc-bound',
    headline: `Garbage collection took ${formatShare(Math.min(1, time / busyTime))} of the time that ${loopOf(thread)} was busy`,
    detail: `That is ${formatDuration(time)} over ${pauses} (${shares}), of which the longest took ${longest}.`,
    advice: GC_ADVICE,
    time,
  };
}

function saturated(thread: ThreadResult, { directory }: Run): TimedFinding | undefined {
  const { busyTime, elapsed, utilization } = thread.snapshot;
  const time = busyTime - thread.blocked;
  if (time < Math.max(SATURATED.leastMs, SATURATED.utilization * (elapsed - thread.blocked)))
    return undefined;
  return {
    status: 'saturated',
    headline: `${thread.threadId === 0 ? 'The' : "A worker's"} event loop had little time to spare`,
    detail: `${scriptName(thread, directory)} was busy for ${formatShare(utilization)} of the time, so more work would queue.`,
    advice: CAPACITY_ADVICE,
    time,
  };
}

export function isFailure({ code, signal }: Run['ending']): boolean {
  return !ORDINARY_ENDINGS.includes(signal ?? code);
}

function failed({ ending, duration }: Run): Finding | undefined {
  if (!isFailure(ending)) return undefined;
  const { code, signal } = ending;
  return {
    status: 'failed',
    headline: `The program ${signal ? `was killed by ${signal}` : `failed with exit code ${code}`}`,
    detail: `It ended after ${formatDuration(duration)}, so the figures may say little about how it runs when it works.`,
    advice: null,
  };
}

function healthy({ threads, threshold, culprits }: Run, hasNotes: boolean): Finding {
  const delay = formatDuration(highest(threads, ({ snapshot }) => snapshot.delay.max));
  const quiet =
    culprits.length > 0
      ? `Nothing blocked it unexpectedly for ${threshold} ms or more.`
      : `There was no stall of ${threshold} ms or more, and nothing had to wait longer than ${delay}.`;
  const elsewhere =
    ' If the program is slow, it is waiting for something else, such as a database or the network.';
  return {
    status: 'healthy',
    headline: 'The event loop was healthy',
    detail: hasNotes ? quiet : quiet + elsewhere,
    advice: null,
  };
}

function byTime(findings: (TimedFinding | undefined)[]): TimedFinding[] {
  return findings.filter((finding) => finding !== undefined).sort((a, b) => b.time - a.time);
}

/** Everything that is wrong, the most pressing first. */
function findingsOf(run: Run): Finding[] {
  const culprits = byUrgency(run.culprits).filter(({ typical }) => isFault(typical));
  const hang = culprits.find((culprit) => isFinalHang(culprit, culprits));
  const rest = culprits.filter((culprit) => culprit !== hang);
  const overloads = rest.filter(({ typical }) => typical.diagnosis === 'overload');
  const blocks = rest.filter((culprit) => !overloads.includes(culprit));
  const lesser = (culprit: CulpritTotal): boolean => !isMainLoopFault(culprit);
  const worstThread = (find: (thread: ThreadResult) => TimedFinding | undefined): TimedFinding | undefined =>
    byTime(run.threads.map(find))[0];
  return [
    hang && hung(hang, run),
    ...byTime([
      blocked(blocks.filter(isMainLoopFault), run),
      overloaded(overloads.filter(isMainLoopFault)),
      worstThread((thread) => poolSaturated(thread, run.threshold)),
      worstThread(gcBound),
    ]),
    worstThread((thread) => saturated(thread, run)),
    ...byTime([blocked(blocks.filter(lesser), run), overloaded(overloads.filter(lesser))]),
    failed(run),
  ].filter((finding) => finding !== undefined);
}

/** What took time but counts against nobody. */
function remarksOn({ culprits, threads, threshold }: Run): string[] {
  const remark = (diagnosis: Diagnosis, words: (total: string) => string): string[] => {
    const matching = culprits.filter(({ typical }) => typical.diagnosis === diagnosis);
    return matching.length > 0 ? [words(describeTotal(matching, ({ total }) => total))] : [];
  };
  const paused = sum(culprits, ({ causes }) => causes.suspended);
  const atExit = highest(threads, ({ poolWaitAtExit }) => poolWaitAtExit);
  return [
    ...remark('loading', (total) => `Loading modules at start-up took ${total}.`),
    ...remark('expected', (total) => `Expected blocks took ${total}.`),
    ...(paused >= threshold
      ? [`Pauses of the whole process took ${formatDuration(paused)}; no code is to blame.`]
      : []),
    ...(atExit >= threshold
      ? [
          `The process spent ${formatDuration(atExit)} waiting for the thread pool at exit, because Node finishes queued work first.`,
        ]
      : []),
  ];
}

export function verdictOn(run: Run): Verdict {
  if (run.threads.length === 0) {
    return {
      status: 'unmeasured',
      headline: 'Nothing was measured',
      detail: 'The command started no Node program, or cleared NODE_OPTIONS.',
      advice: null,
      notes: [],
    };
  }
  const remarks = remarksOn(run);
  const [{ status, headline, detail, advice } = healthy(run, remarks.length > 0), ...others] =
    findingsOf(run);
  const notes = others.map((other) => `${other.headline}.`);
  return { status, headline, detail, advice, notes: [...notes, ...remarks] };
}
