// The verdict's findings on timers, immediates, exceptions and resources.
import { isNoCode } from '../model/call-tree.js';
import type { Growth, Scheduled, TimerSummary } from '../model/census.js';
import { formatNumber, nameOfScheduled, type Shorten } from '../model/census-text.js';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import { isApplicationFrame } from '../model/frame.js';
import { DAY_MS } from '../model/history.js';
import { shortPath } from '../model/names.js';
import { sum } from '../model/numbers.js';
import { countOf, describeResource, type Resource } from '../model/resources.js';
import type { Run, ThreadResult } from '../model/run.js';
import type { Verdict } from '../model/summary.js';

type Measured = Omit<Run, 'verdict'>;
type Finding = Pick<Verdict, 'headline' | 'detail' | 'advice'> & { time?: number };

/** A server has an I/O event for every few callbacks. A spin has none to speak of. */
const RUNS_FOR_AN_EVENT = 20;
const EXCEPTION_LOOP = { count: 1000, eachMs: 10 };
const PILE = { alive: 100, shareOfRun: 0.1, emptyRunMs: 0.003 };
const OVERFLOWED_RUNS = 100;
const POLLING = { runs: 100_000, shareOfRun: 0.1, longestRunMs: 0.02, shareOfWork: 1 / 3 };
const QUIET = { lastMs: 1000, shareOfLife: 1 / 4, utilization: 0.1 };
const RESOURCES_NAMED = 3;

const shortIn =
  ({ directory }: Measured): Shorten =>
  (file) =>
    shortPath(file, directory);
const nameIn = (run: Measured, scheduled: Scheduled): string => nameOfScheduled(scheduled, shortIn(run));
const rateOf = (count: number, ms: number): string => `${formatNumber((count * 1000) / ms)} a second`;

export function exceptionLoop({ exceptions, snapshot }: ThreadResult, run: Measured): Finding | undefined {
  if (!exceptions) return undefined;
  const { count, duration, error } = exceptions;
  if (
    count <
    Math.max(EXCEPTION_LOOP.count, duration / EXCEPTION_LOOP.eachMs, snapshot.events * RUNS_FOR_AN_EVENT)
  )
    return undefined;
  return {
    headline: `${nameIn(run, exceptions)} ran for ${formatCount(count, 'uncaught exception')}${error && `: ${printable(error)}`}`,
    detail: `They came within ${formatDuration(duration)}, at ${rateOf(count, duration)}, with next to no I/O between them.`,
    advice:
      "See whether the uncaughtException listener causes the next error, as when it logs to a closed pipe. Give that stream an 'error' listener, or exit after the first exception.",
    time: duration,
  };
}

function isSpinning(timer: TimerSummary, elapsed: number): boolean {
  const { kind, overflowed, mostAlive, longestDelay, runs, time } = timer;
  if (overflowed !== null) return runs >= OVERFLOWED_RUNS;
  const isPile = kind === 'interval' && mostAlive >= PILE.alive && time >= elapsed * PILE.shareOfRun;
  return isPile && (longestDelay <= 1 || time / runs <= PILE.emptyRunMs);
}

export function spinningTimers({ timers, snapshot }: ThreadResult, run: Measured): Finding | undefined {
  const { elapsed } = snapshot;
  const timer = timers.find((each) => isSpinning(each, elapsed));
  if (!timer) return undefined;
  const { kind, overflowed, mostAlive, made, longestDelay, runs, time } = timer;
  const count = kind === 'interval' ? Math.max(mostAlive, 1) : made;
  const asked =
    overflowed &&
    (overflowed < Number.MAX_SAFE_INTEGER ? `${(overflowed / DAY_MS).toFixed(1)} days` : 'Infinity');
  const sentences = [
    asked && `The delay of ${asked} is too long for Node, which made it 1 ms.`,
    kind === 'interval' &&
      count > 1 &&
      `${formatNumber(made)} were made, and up to ${formatNumber(count)} were alive at once.`,
    `The runs came at ${rateOf(runs, elapsed)}, and took ${formatShare(Math.min(1, time / elapsed))} of the time.`,
  ];
  return {
    headline: `${formatCount(count, kind)} of ${asked ? 1 : longestDelay} ms ran ${nameIn(run, timer)} ${formatCount(runs, 'time')}`,
    detail: sentences.filter(Boolean).join(' '),
    advice: asked
      ? 'Keep a delay under 2³¹ ms, which is 24.8 days. For a later time, wake once a day and compare the date.'
      : 'Clear each interval when its work is done, or let one interval serve all the entries.',
    // It comes before the overload that it causes.
    time: time >= elapsed * PILE.shareOfRun ? elapsed : time,
  };
}

/** Of the time that code used outside stalls, the share that went to the application's. */
function shareOfWork({ topFunctions, blocked }: ThreadResult): number {
  const code = topFunctions.filter(({ culprit }) => !isNoCode(culprit));
  const work = sum(code, ({ caller, culprit, time }) => (caller || isApplicationFrame(culprit) ? time : 0));
  const turning = sum(code, ({ time }) => time) - work;
  return turning > 0 ? 1 - turning / (turning + Math.max(0, work - blocked)) : 1;
}

export function polling(thread: ThreadResult, run: Measured): Finding | undefined {
  const { immediates, snapshot } = thread;
  const [most] = immediates;
  if (!most?.place || most.runs < Math.max(POLLING.runs, snapshot.events * RUNS_FOR_AN_EVENT))
    return undefined;
  const each = snapshot.phases.check.sum / sum(immediates, ({ runs }) => runs);
  const time = each * most.runs;
  if (each > POLLING.longestRunMs || time < snapshot.elapsed * POLLING.shareOfRun) return undefined;
  if (shareOfWork(thread) > POLLING.shareOfWork) return undefined;
  return {
    headline: `${nameIn(run, most)} kept the event loop spinning with ${formatCount(most.runs, 'immediate')}`,
    detail: `They came at ${rateOf(most.runs, time)} for ${formatDuration(time)}. Each took only ${formatDuration(each)}, so the CPU went to turning the loop and not to work.`,
    advice:
      'If it waits for something, await a promise or an event, or look on a timer. If it is a job that yields, do a few milliseconds of work between two yields.',
    time,
  };
}

function describeGrowth(growth: Growth, run: Measured): string {
  const { from, to, duration } = growth;
  const resource = describeResource({ ...growth, count: to, referenced: true }, shortIn(run));
  return `${resource}, up from ${formatNumber(from)} in ${formatDuration(duration)}`;
}

export function leaking({ growth }: ThreadResult, run: Measured): Finding | undefined {
  const [first, ...others] = growth.filter(({ of }) => of !== 'connections');
  if (!first) return undefined;
  const { type, place, from, to, duration, of } = first;
  const what = of ? formatCount(to, 'interval') : countOf({ type, count: to });
  const where = place ? ` from ${nameIn(run, { name: '', place })}` : '';
  const also = others.slice(0, RESOURCES_NAMED).map((each) => ` So did ${describeGrowth(each, run)}.`);
  return {
    headline: `${what}${where} piled up${first.detail && `: ${printable(first.detail)}`}`,
    detail: `Their number rose steadily from ${formatNumber(from)}, by ${formatNumber(((to - from) * 60_000) / duration)} a minute for ${formatDuration(duration)}.${also.join('')}`,
    advice: of
      ? 'Call clearInterval on every path that ends their work, including errors and closed connections.'
      : 'Close each when its work is done, on the paths for errors too, or limit how many there can be at once.',
    time: duration,
  };
}

const holding = ({ resources }: ThreadResult): Resource[] =>
  resources?.filter(({ referenced }) => referenced) ?? [];

/** Whether any thread was listening when the program was stopped. */
export const isServing = ({ threads }: Pick<Run, 'threads'>): boolean =>
  threads.some((thread) => holding(thread).some(({ type }) => type === 'server'));

function wasQuiet({ timeline, origin }: ThreadResult, at: number): boolean {
  const end = at - origin;
  const since = end - Math.min(QUIET.lastMs, end * QUIET.shareOfLife);
  const recent = timeline.filter((window) => window.end > since && window.start < end);
  const busy = sum(recent, ({ phases }) => sum(phases, (time) => time));
  return busy <= QUIET.utilization * sum(recent, (window) => window.end - window.start);
}

function describeHolding(thread: ThreadResult, run: Measured): string {
  const all = holding(thread);
  const named = all.slice(0, RESOURCES_NAMED).map((each) => describeResource(each, shortIn(run)));
  const rest = sum(all.slice(RESOURCES_NAMED), ({ count }) => count);
  return [...named, ...(rest > 0 ? [`${formatNumber(rest)} more`] : [])].join(' and ');
}

/** The main thread to look at first: a parent that only waits for its children says least. */
function heldThread(run: Measured): ThreadResult | undefined {
  const { stop, threads } = run;
  if (!stop || !threads.every((thread) => wasQuiet(thread, stop.at))) return undefined;
  const held = threads.filter((thread) => thread.threadId === 0 && holding(thread).length > 0);
  return held.find((thread) => holding(thread).some(({ type }) => type !== 'child')) ?? held.at(-1);
}

/** Only at `--timeout`, which says that it should have ended. A server is meant to go on. */
export function keptAlive(thread: ThreadResult, run: Measured): Finding | undefined {
  if (run.stop?.reason !== 'timeout' || isServing(run) || thread !== heldThread(run)) return undefined;
  return {
    headline: `The program was kept alive by ${describeHolding(thread, run)}`,
    detail: `It had next to nothing to do when it was stopped, after ${formatDuration(run.stop.at)}.`,
    advice:
      'Clear or close each when the work is done, or call its unref() if the program need not wait for it.',
  };
}

/** The timer that this culprit's blocks made latest, as a sentence. */
export function describeLatest(culprit: string, run: Measured): string | undefined {
  const [timer] = run.threads
    .flatMap(({ timers }) => timers)
    .filter(({ behind, name, place }) => name && place && behind?.what === 'block' && behind.name === culprit)
    .sort((a, b) => b.worstLateness - a.worstLateness);
  return (
    timer &&
    `It made the ${timer.kind} ${nameIn(run, timer)} run up to ${formatDuration(timer.worstLateness)} late.`
  );
}

/** What counts against nobody. */
export function remarksOnResources(run: Measured): string[] {
  const held = heldThread(run);
  const connections = run.threads.flatMap(({ growth }) => growth.filter(({ of }) => of === 'connections'));
  return [
    ...(held && !keptAlive(held, run)
      ? [`It was idle when it was stopped, and kept alive by ${describeHolding(held, run)}.`]
      : []),
    ...connections
      .slice(0, 1)
      .map((each) => `Open connections rose steadily, to ${describeGrowth(each, run)}.`),
  ];
}
