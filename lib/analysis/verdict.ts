// A run in a few sentences, from one table of findings. docs/profiling.md has the same table in words.
import { ACTIVITIES, type Activity } from '../model/activity.js';
import { OTHER_FUNCTIONS } from '../model/busy-rows.js';
import { isNoCode } from '../model/call-tree.js';
import type { Distribution } from '../model/distribution.js';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import type { Frame } from '../model/frame.js';
import { describeContainerMemory } from '../model/history.js';
import { describeMissing } from '../model/missing.js';
import {
  describeMapFailures,
  HOOKS_THREAD,
  isSameThread,
  scriptName,
  sharesOf,
  threadIds,
} from '../model/names.js';
import { highest, largest, sum } from '../model/numbers.js';
import type { PoolWork } from '../model/record.js';
import type { CulpritTotal, Run, ThreadResult } from '../model/run.js';
import type { Diagnosis, Summary, ThreadId, Verdict } from '../model/summary.js';
import { describeAcceptQueue, describeHeldUp } from '../model/wait.js';
import { adviceForActivity } from './activity-advice.js';
import {
  ACCEPT_ADVICE,
  CAPACITY_ADVICE,
  GC_ADVICE,
  HEAP_ADVICE,
  MEMORY_LIMIT_ADVICE,
  MISSING_ADVICE,
  poolAdvice,
} from './advice.js';
import {
  describeLatest,
  exceptionLoop,
  keptAlive,
  leaking,
  polling,
  remarksOnResources,
  spinningTimers,
} from './census-findings.js';
import { blamedFrame, isFault } from './diagnosis.js';
import { finalPoolOf } from './figures.js';
import { endsNearLimit } from './memory-limit.js';
import { describeGrowth } from './out-of-heap.js';
import { blamedTime, byUrgency, isFinalHang, isMainLoopFault } from './ranking.js';

const SATURATED = { utilization: 0.85, leastMs: 1000 };
/** The clients of a load test all connect at once, and wait for less than this. */
const LONG_ACCEPT_WAIT_MS = 500;
const LEAST_SHARED = 1 / 3;
const GC_BOUND = { shareOfBusy: 0.25, shareOfRun: 0.05, leastMs: 200 };
/** How a person or a supervisor ends a server, and the exit codes that shells and npm make of them. */
const ORDINARY_ENDINGS = [null, 0, 'SIGINT', 'SIGTERM', 'SIGHUP', 130, 143, 129];

type Measured = Omit<Run, 'verdict'>;

interface Finding extends Pick<Verdict, 'headline' | 'detail' | 'advice'> {
  thread?: ThreadId;
  /** How long it afflicted the run. */
  time?: number;
}

type Find = (run: Measured) => Finding | undefined;

/** The lowest rank that is found is the verdict, and within a rank the one that lasted longest. */
const FINDINGS: { rank: number; status: Verdict['status']; find: Find }[] = [
  { rank: 0, status: 'unmeasured', find: unmeasured },
  { rank: 1, status: 'failed', find: inWorstThread(ranOutOfHeap) },
  { rank: 1, status: 'failed', find: killedNearLimit },
  { rank: 1, status: 'failed', find: crashed },
  { rank: 1, status: 'failed', find: failed },
  { rank: 2, status: 'spinning', find: inWorstThread(exceptionLoop) },
  { rank: 3, status: 'hung', find: hung },
  { rank: 4, status: 'spinning', find: inWorstThread(spinningTimers) },
  { rank: 4, status: 'spinning', find: inWorstThread(polling) },
  { rank: 4, status: 'blocked', find: inCulprits('main loops', 'blocks', blocked) },
  { rank: 4, status: 'overloaded', find: inCulprits('main loops', 'overload', overloaded) },
  { rank: 4, status: 'pool-saturated', find: inWorstThread(poolSaturated) },
  { rank: 4, status: 'gc-bound', find: inWorstThread(gcBound) },
  { rank: 5, status: 'connections-queued', find: inWorstThread(connectionsQueued) },
  { rank: 6, status: 'leaking', find: inWorstThread(leaking) },
  { rank: 7, status: 'saturated', find: inWorstThread(saturated) },
  { rank: 8, status: 'blocked', find: inCulprits('workers and the host', 'blocks', blocked) },
  { rank: 8, status: 'overloaded', find: inCulprits('workers and the host', 'overload', overloaded) },
  { rank: 9, status: 'kept-alive', find: inWorstThread(keptAlive) },
  { rank: 10, status: 'incomplete', find: incomplete },
];

/** `describe` gets at least one culprit, the worst first. */
function inCulprits(
  where: 'main loops' | 'workers and the host',
  what: 'blocks' | 'overload',
  describe: (culprits: CulpritTotal[], run: Measured) => Finding,
): Find {
  return (run) => {
    const hang = finalHangOf(run);
    const culprits = byUrgency(run.culprits)
      .filter((culprit) => isFault(culprit) && culprit !== hang)
      .filter((culprit) => isMainLoopFault(culprit) === (where === 'main loops'))
      .filter(({ diagnosis }) => (diagnosis === 'overload') === (what === 'overload'));
    if (culprits.length === 0) return undefined;
    return { ...describe(culprits, run), thread: culprits[0].threads[0], time: sum(culprits, blamedTime) };
  };
}

function inWorstThread(find: (thread: ThreadResult, run: Measured) => Finding | undefined): Find {
  return (run) =>
    run.threads
      .flatMap((thread) => {
        const finding = find(thread, run);
        return finding ? { ...finding, thread } : [];
      })
      .sort(longestFirst)[0];
}

const longestFirst = (a: Finding, b: Finding): number => (b.time ?? 0) - (a.time ?? 0);

function finalHangOf({ culprits }: Measured): CulpritTotal | undefined {
  return byUrgency(culprits).find((culprit) => isFinalHang(culprit, culprits));
}

/** A sum, worded so that nobody takes it for one stall. */
export function describeSum(time: number, count: number, noun = 'stall'): string {
  return count === 1 ? formatDuration(time) : `${formatDuration(time)} over ${formatCount(count, noun)}`;
}

function describeTotal(culprits: readonly CulpritTotal[], timeOf = blamedTime): string {
  return describeSum(
    sum(culprits, timeOf),
    sum(culprits, ({ count }) => count),
  );
}

/** As in `job.js (pid 7, worker 1 "resize")`. Empty for the main thread of a run's only process. */
function nameOf(id: ThreadId, { threads, directory }: Measured): string {
  const thread = threads.find((each) => isSameThread(each, id));
  if (!thread || (id.threadId === 0 && threads.every(({ pid }) => pid === id.pid))) return '';
  return `${scriptName(thread, directory)} (${threadIds(thread)})`;
}

function loopOf([first, ...others]: readonly ThreadId[], run: Measured): string {
  const name = nameOf(first, run);
  if (others.length > 0)
    return `the event loops of ${name} and ${formatCount(others.length, 'other thread')}`;
  return name ? `the event loop of ${name}` : 'the event loop';
}

const placeOf = (culprit: CulpritTotal): string =>
  blamedFrame(culprit) ? culprit.name : `the ${culprit.phase} phase`;

function unmeasured({ threads, missing }: Measured): Finding | undefined {
  if (threads.length > 0) return undefined;
  return {
    headline: 'Nothing was measured',
    detail:
      describeMissing(missing).join(' ') || 'The command started no Node program, or cleared NODE_OPTIONS.',
    advice: null,
  };
}

export function isFailure({ code, signal }: Summary['ending']): boolean {
  return !ORDINARY_ENDINGS.includes(signal ?? code);
}

function ranOutOfHeap(thread: ThreadResult, run: Measured): Finding | undefined {
  const heap = thread.outOfHeap;
  if (!heap) return undefined;
  const where =
    heap.sudden && heap.caller
      ? ` in ${printable(heap.caller.function) || scriptName(thread, run.directory)}`
      : '';
  return {
    headline: `${nameOf(thread, run) || 'The program'} ran out of heap${where}`,
    detail: describeGrowth(heap) + (heap.sudden ? '' : describeShared(thread)),
    advice: HEAP_ADVICE,
    time: thread.snapshot.elapsed,
  };
}

/** Where a process was when it ended, as a sentence after another. */
function describeLastStall(culprits: readonly CulpritTotal[]): { where: string; thread?: ThreadId } {
  const last = byUrgency(culprits).find(({ unfinished, inWorker }) => unfinished && !inWorker);
  if (!last) return { where: '' };
  const where = ` Its event loop had been held in ${placeOf(last)} for ${formatDuration(last.longest)}.`;
  return { where, thread: last.threads[0] };
}

function killedNearLimit(run: Measured): Finding | undefined {
  const kills = endsNearLimit(run).filter(({ hasEnded }) => hasEnded);
  const last = kills.at(-1);
  if (!last) return undefined;
  const thread = { pid: last.pid, threadId: 0 };
  const { where } = describeLastStall(
    run.culprits.filter(({ threads }) => threads.some((each) => isSameThread(each, thread))),
  );
  const more = kills.length > 1 ? ` In all, ${kills.length} processes ended like this.` : '';
  return {
    headline: `${nameOf(thread, run) || 'The program'} was killed near the container's memory limit`,
    detail: `It was last seen with ${describeContainerMemory(last.memory)}. At that limit the kernel kills a process.${where}${more}`,
    advice: MEMORY_LIMIT_ADVICE,
    thread,
  };
}

function crashed(run: Measured): Finding | undefined {
  const [first, ...others] = run.crashes;
  // The crash of the only process is the program's failure.
  if (!first || !nameOf({ pid: first.pid, threadId: 0 }, run)) return undefined;
  const thread = { pid: first.pid, threadId: 0 };
  const more = others.length > 0 ? ` In all, ${run.crashes.length} processes crashed.` : '';
  return {
    headline: `${nameOf(thread, run)} crashed with ${printable(first.reason).replace(/\.$/, '')}`,
    detail: `The figures may say little about how it runs when it works.${more}`,
    advice: null,
    thread,
  };
}

function failed({ ending, duration, culprits, stop }: Measured): Finding | undefined {
  if (!isFailure(ending) || stop?.reason === 'timeout') return undefined;
  const { code, signal } = ending;
  const { where, thread } = describeLastStall(culprits);
  return {
    headline: `The program ${signal ? `was killed by ${signal}` : `failed with exit code ${code}`}`,
    detail: `It ended after ${formatDuration(duration)}, so the figures may say little about how it runs when it works.${where}`,
    advice: null,
    thread,
  };
}

function hung(run: Measured): Finding | undefined {
  const hang = finalHangOf(run);
  if (!hang || hang.worst.outOfHeap) return undefined;
  const [thread] = hang.threads;
  const livesOn = run.ending.code === null && run.ending.signal === null;
  const wasKilled =
    run.history?.events.findLast(({ pid, type }) => pid === thread.pid && !type.endsWith('start'))?.type ===
    'killed';
  const ending = wasKilled ? 'it was killed' : `${livesOn ? 'the recording' : 'it'} ended`;
  return {
    headline: `${nameOf(thread, run) || 'The program'} was stuck in ${placeOf(hang)} when ${ending}`,
    detail: `Its event loop had not turned for ${formatDuration(hang.longest)}. No timer, request or signal handler could run in that time.`,
    advice: hang.advice,
    thread,
  };
}

/** The code on the thread for module hooks that a culprit only waited for. */
function hookBehind({ activity, threads }: CulpritTotal, run: Measured): CulpritTotal | undefined {
  const hooks = run.threads.find(({ pid, name }) => pid === threads[0].pid && name === HOOKS_THREAD);
  if (!hooks || activity !== 'waiting for module hooks') return undefined;
  return run.culprits.find((culprit) => blamedFrame(culprit) && isSameThread(culprit.threads[0], hooks));
}

function blocked([first, second, ...others]: CulpritTotal[], run: Measured): Finding {
  const { threads, longestStall, advice, heldUp } = first;
  const hook = hookBehind(first, run);
  const name = hook ? `The module hook ${hook.name}` : first.name;
  const sentences = [
    `Timers and I/O had to wait for up to ${formatDuration(longestStall)}.`,
    heldUp && `It ${describeHeldUp(heldUp)}.`,
    describeLatest(first.name, run),
    second && `Next was ${second.name}, with ${describeTotal([second])}.`,
    others.length > 0 && `Other blocks took ${formatDuration(sum(others, blamedTime))}.`,
  ];
  return {
    headline: `${name} blocked ${loopOf(threads, run)} for ${describeTotal([first])}`,
    detail: sentences.filter(Boolean).join(' '),
    advice,
  };
}

/** What a third or more of a thread's work has in common, as a sentence after another. */
function describeShared(thread: ThreadResult | undefined): string {
  const code = thread?.topFunctions.filter(({ culprit }) => !isNoCode(culprit)) ?? [];
  const work = sum(code, ({ time }) => time);
  const leaders = [
    code.find(({ name }) => name !== OTHER_FUNCTIONS),
    thread?.routes.map(({ route, time }) => ({ name: printable(route), time }))[0],
  ];
  const shares = leaders.flatMap((row) =>
    row && work > 0 && row.time >= work * LEAST_SHARED
      ? `${formatShare(row.time / work)} went to ${row.name}`
      : [],
  );
  return shares.length > 0 ? ` Of the time that code used, ${shares.join(', and ')}.` : '';
}

function overloaded(culprits: CulpritTotal[], run: Measured): Finding {
  const [{ worst, threads, advice, activity }] = culprits;
  const shared = describeShared(run.threads.find((thread) => isSameThread(thread, threads[0])));
  return {
    headline: `More work came in than ${loopOf(threads, run)} could keep up with${activity ? `: ${printable(activity)}` : ''}`,
    detail: `Short callbacks ran back to back for ${describeTotal(culprits)}. Events had to wait for up to ${formatDuration(worst.duration)}, behind ${formatCount(worst.callbacks, 'callback')} of at most ${formatDuration(worst.longestCallback)} each.${shared}`,
    advice,
  };
}

/** For how long new work would have waited longer than `limit`. A lane has a count for each millisecond. */
function timeAbove(limit: number, lane: Distribution): number {
  return lane.count - lane.countUpTo(limit);
}

function poolSaturated(thread: ThreadResult, run: Measured): Finding | undefined {
  const { threshold } = run;
  const pool = finalPoolOf(thread.snapshot);
  if (!pool || !thread.threadPool) return undefined;
  const { size, delay, dnsDelay } = pool;
  const lane = [delay, dnsDelay].find((each) => timeAbove(threshold, each) >= threshold);
  if (!lane) return undefined;
  const time = timeAbove(threshold, lane);
  const shares = sharesOf(thread.threadPool.work);
  const work = shares ? largest(thread.threadPool.work as Record<PoolWork, number>) : undefined;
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
  const process = nameOf({ pid: thread.pid, threadId: 0 }, run);
  return {
    headline: `Work waited up to ${formatDuration(lane.max)} for the thread pool${process && ` of ${process}`}`,
    detail: `${why}${shares && ` by ${shares}`}. For ${formatDuration(time)} of the run, ${who} had to queue for more than ${threshold} ms.`,
    advice: poolAdvice(size, lane === delay ? work : 'dns'),
    time,
  };
}

function gcBound(thread: ThreadResult, run: Measured): Finding | undefined {
  const { busyTime, elapsed } = thread.snapshot;
  const [time, kinds] = [thread.gcTime ?? 0, thread.gcPauses ?? []];
  const { leastMs, shareOfBusy, shareOfRun } = GC_BOUND;
  if (time < Math.max(leastMs, busyTime * shareOfBusy, elapsed * shareOfRun)) return undefined;
  const pauses = sum(kinds, ({ count }) => count);
  const longest = formatDuration(highest(kinds, (each) => each.longest));
  const shares = sharesOf(Object.fromEntries(kinds.map((each) => [each.kind, each.time])));
  return {
    headline: `Garbage collection took ${formatShare(Math.min(1, time / busyTime))} of the time that ${loopOf([thread], run)} was busy`,
    detail: `That is ${formatDuration(time)} over ${formatCount(pauses, 'pause')} (${shares}), of which the longest took ${longest}.`,
    advice: GC_ADVICE,
    time,
  };
}

function connectionsQueued(thread: ThreadResult, run: Measured): Finding | undefined {
  const { acceptQueue: queue, delay } = thread;
  if (!queue || queue.longestWait < Math.max(LONG_ACCEPT_WAIT_MS, run.threshold)) return undefined;
  return {
    headline: `New connections waited up to ${formatDuration(queue.longestWait)} for ${loopOf([thread], run)} to accept them`,
    detail: `${describeAcceptQueue(queue)} Node accepts one connection in each iteration, and iterations took up to ${formatDuration(delay.max)}.${describeShared(thread)}`,
    advice: ACCEPT_ADVICE,
    time: queue.time,
  };
}

/** The activity that has a row with most of the time that code used. */
function mainActivityOf({ topFunctions }: ThreadResult): Activity | null {
  const code = topFunctions.filter(({ culprit }) => !isNoCode(culprit));
  const most = code.find(({ time }) => time > sum(code, (row) => row.time) / 2);
  return ACTIVITIES.find((activity) => most?.name === `(${activity})`) ?? null;
}

function saturated(thread: ThreadResult, run: Measured): Finding | undefined {
  const { busyTime, elapsed, utilization } = thread.snapshot;
  const time = busyTime - thread.blocked;
  if (time < Math.max(SATURATED.leastMs, SATURATED.utilization * (elapsed - thread.blocked)))
    return undefined;
  return {
    headline: `${loopOf([thread], run).replace('the', 'The')} had little time to spare`,
    detail: `${scriptName(thread, run.directory)} was busy for ${formatShare(utilization)} of the time, so more work would queue.${describeShared(thread)}`,
    advice: adviceForActivity(mainActivityOf(thread), 'overload') ?? CAPACITY_ADVICE,
    time,
  };
}

function incomplete({ missing, threads }: Measured): Finding | undefined {
  const gaps = describeMissing(missing);
  if (gaps.length === 0 || threads.length === 0) return undefined;
  return {
    headline: 'Part of the run was not measured',
    detail: gaps.join(' '),
    advice: missing.records > 0 ? MISSING_ADVICE : null,
  };
}

function healthy({ threads, threshold, culprits }: Measured): Finding {
  const delay = highest(threads, (thread) => thread.delay.max);
  const longer = delay > 0 ? ` longer than ${formatDuration(delay)}` : '';
  return {
    headline: 'The event loop was healthy',
    detail:
      culprits.length > 0
        ? `Nothing blocked it unexpectedly for ${threshold} ms or more.`
        : `There was no stall of ${threshold} ms or more, and nothing had to wait${longer}.`,
    advice: null,
  };
}

const MAP_FAILURES_NAMED = 3;

/** Those that a summary can show, the most prominent first. */
function placesIn({ culprits, threads }: Measured): (Frame | null)[] {
  const charged = [...culprits, ...threads.flatMap(({ topFunctions }) => topFunctions)];
  const made = threads.flatMap((each) => [
    ...each.growth,
    ...each.timers,
    ...each.immediates,
    ...(each.resources ?? []),
  ]);
  return [...charged.flatMap(({ caller, culprit }) => [caller, culprit]), ...made.map(({ place }) => place)];
}

/** What counts against nobody. */
function remarksOn(run: Measured): string[] {
  const { culprits, threads, threshold } = run;
  const remark = (diagnosis: Diagnosis, words: (total: string) => string): string[] => {
    const matching = culprits.filter((culprit) => culprit.diagnosis === diagnosis);
    return matching.length > 0 ? [words(describeTotal(matching, ({ total }) => total))] : [];
  };
  const paused = sum(culprits, ({ causes }) => causes.suspended);
  const atExit = highest(threads, ({ poolWaitAtExit }) => poolWaitAtExit);
  const lost = endsNearLimit(run).findLast(({ hasEnded }) => !hasEnded);
  return [
    ...remark('loading', (total) => `Loading modules at start-up took ${total}.`),
    ...remark('expected', (total) => `Expected blocks took ${total}.`),
    ...remarksOnResources(run),
    ...describeMapFailures(placesIn(run), run.directory).slice(0, MAP_FAILURES_NAMED),
    ...(lost
      ? [
          `Process ${lost.pid} was last seen with ${describeContainerMemory(lost.memory)}. If it has gone, the kernel probably killed it for lack of memory.`,
        ]
      : []),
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

export function verdictOn(run: Measured): Verdict {
  const [first = { status: 'healthy' as const, ...healthy(run) }, ...others] = FINDINGS.flatMap(
    ({ find, ...row }) => {
      const finding = find(run);
      return finding ? { ...row, ...finding } : [];
    },
  ).sort((a, b) => a.rank - b.rank || longestFirst(a, b));
  const { status, headline, detail, advice, thread } = first;
  const notes = others.map((other) => (other.status === 'incomplete' ? other.detail : `${other.headline}.`));
  return {
    status,
    headline,
    detail,
    advice,
    thread: thread ? { pid: thread.pid, threadId: thread.threadId } : null,
    notes: [...notes, ...remarksOn(run)],
  };
}
