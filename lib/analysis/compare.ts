// Sets two runs side by side. docs/compare.md states the rules.

import type { Change, CodeCost, Comparison, Row, RunHeading } from '../model/comparison.js';
import type { Distribution } from '../model/distribution.js';
import { formatDuration } from '../model/format.js';
import { type Breach, FORMATS, SUSPECTS_NAMED } from '../model/gates.js';
import { describeMissing } from '../model/missing.js';
import { sum } from '../model/numbers.js';
import type { StallTotals, Summary } from '../model/summary.js';
import { poolFillers } from './budget.js';
import { type Figures, figuresOf } from './figures.js';
import {
  chanceTimeOf,
  countTrend,
  exactly,
  inTotalAndRate,
  type Measure,
  type Noise,
  sampledTrend,
  scaled,
  type Trend,
  tailTrend,
  totalTrend,
  trendOf,
} from './noise.js';
import { NO_TALLY, OVERLOAD, type Tallies, type Tally, talliesOf } from './tallies.js';
import { describeSum, isFailure } from './verdict.js';

const P99_TAIL = 0.01;
/** The least change in busy time that matters: both this long, and this share of the run. */
const BUSY_FLOOR = { ms: 100, shareOfRun: 0.1 };
const GC_FLOOR = { ms: 100, shareOfRun: 0.05 };
/** For the time of a route or a function. */
const CODE_FLOOR = { ms: 100, shareOfAllCode: 0.05 };

interface Span {
  elapsed: number;
  /** How long code can have run without being named: up to the threshold, or in a stall of the host's. */
  longestUnnamed: number;
}

interface Scales extends Noise {
  threshold: number;
  before: Span;
  after: Span;
  /** The time of all code in the later run. */
  allCode: number;
}

const changeOf = (trend: Trend): Change => (['better', 'same', 'worse'] as const)[trend + 1];
const isRegression = ({ change }: { change: Change }): boolean => change === 'worse' || change === 'new';
export const isImprovement = ({ change }: { change: Change }): boolean =>
  change === 'better' || change === 'gone';
const costOf = ({ busyTime, requests }: Tally): CodeCost => ({ busyTime, requests });
const timesOf = ({ ownTime, time }: Tally): Measure => [ownTime, time];

function floorOf({ ms, shareOfRun }: typeof BUSY_FLOOR, scales: Scales): number {
  return Math.max(ms, shareOfRun * scales.after.elapsed);
}

function meanLengthOf(tally: Tally): Measure {
  return scaled(timesOf(tally), 1 / tally.count);
}

/** Whether a run of `duration` was long enough to have met what was seen in one of `seenIn`. */
function wouldHaveShown({ count, time }: Tally, seenIn: number, duration: number): boolean {
  return count * duration >= (seenIn - time) / 2;
}

function stallChange(before: Tally, after: Tally, scales: Scales): Change {
  const floor = scales.threshold * scales.tolerance;
  const outlasts = (tally: Tally, length: number): boolean =>
    tally.count > 0 && trendOf(exactly(length), meanLengthOf(tally), floor, scales) > 0;
  const isOnlyIn = (tally: Tally, run: Span, other: Span): boolean =>
    outlasts(tally, other.longestUnnamed) && wouldHaveShown(tally, run.elapsed, other.elapsed);
  if (before.count === 0) return isOnlyIn(after, scales.after, scales.before) ? 'new' : 'same';
  if (after.count === 0) return isOnlyIn(before, scales.before, scales.after) ? 'gone' : 'same';

  const byLength = trendOf(meanLengthOf(before), meanLengthOf(after), floor, scales);
  // Near the threshold, chance decides how many stretches count as stalls.
  const areClear = [before, after].every((tally) => outlasts(tally, scales.threshold));
  const byCount = areClear ? countTrend(before.count, after.count, scales) : 0;
  // The mean length also rises when short stalls go, so the time in all must bear it out.
  const byTime = [1, scales.lengthRatio].map((scale) =>
    trendOf(scaled(timesOf(before), scale), timesOf(after), floor, scales),
  );
  const trend = ([1, -1] as const).find(
    (each) => (byLength === each || byCount === each) && byTime.includes(each),
  );
  return changeOf(trend ?? 0);
}

/** Undefined unless both runs counted their requests. */
const requestRatioOf = (before: Tally, after: Tally): number | undefined =>
  before.requests > 0 && after.requests > 0 ? after.requests / before.requests : undefined;

function costTrend(before: Tally, after: Tally, scale: number, scales: Scales): Trend {
  const floor = Math.max(CODE_FLOOR.ms, CODE_FLOOR.shareOfAllCode * scales.allCode);
  return sampledTrend(before.busyTime, after.busyTime, scale, floor, scales);
}

/** A function may run once, as at start-up, or for each request, so a change must show either way. */
function functionChange(before: Tally, after: Tally, [early, late]: Tallies[], scales: Scales): Change {
  if (early.allCode.busyTime === 0 || late.allCode.busyTime === 0) return 'unmeasured';
  const lengthRatio = requestRatioOf(early.allCode, late.allCode) ?? scales.lengthRatio;
  const trend = inTotalAndRate({ ...scales, lengthRatio }, (scale) => {
    // Time that only moved to another function, by a renaming or by inlining, is no change.
    const ofAll = late.allCode.busyTime - early.allCode.busyTime * scale;
    return ofAll / (after.busyTime - before.busyTime * scale) > 0.5
      ? costTrend(before, after, scale, scales)
      : 0;
  });
  if (trend !== 0 && before === NO_TALLY) return 'new';
  return trend !== 0 && after === NO_TALLY ? 'gone' : changeOf(trend);
}

/** By its time for each request, or else as a total and a rate. Its stalls count where that is the same. */
function routeChange(before: Tally, after: Tally, tallies: Tallies[], scales: Scales): Change {
  const ratio = requestRatioOf(before, after);
  const { inRoutes } = tallies[1];
  const [earlyOutside, lateOutside] = tallies.map(({ outsideRoutes }) => outsideRoutes.busyTime);
  const trendAt = (scale: number): Trend => {
    // How far requests are followed across `await` can depend on the load. Time that only found or lost
    // its route is no change.
    const found = inRoutes && ((earlyOutside * scale - lateOutside) * after.busyTime) / inRoutes;
    const trend = costTrend(before, after, scale, scales);
    const without = { ...after, busyTime: Math.max(0, after.busyTime - found) };
    return costTrend(before, without, scale, scales) === trend ? trend : 0;
  };
  const trend = ratio === undefined ? inTotalAndRate(scales, trendAt) : trendAt(ratio);
  const change = trend === 0 ? stallChange(before, after, scales) : changeOf(trend);
  if (change === 'same') return change;
  if (before === NO_TALLY) return 'new';
  if (after === NO_TALLY) return 'gone';
  return isRegression({ change }) ? 'worse' : 'better';
}

/** Changes first, then by time. */
function rowsOf<Value>(
  [before, after]: Map<string, Tally>[],
  judge: (before: Tally, after: Tally, key: string) => Change,
  shown: (tally: Tally) => Value,
): Row<Value>[] {
  const weight = (key: string): number =>
    sum([before, after], (tallies) => {
      const { time, busyTime } = tallies.get(key) ?? NO_TALLY;
      return Math.max(time, busyTime);
    });
  const urgency = (row: Row<Value>): number => Number(isRegression(row)) + Number(row.change !== 'same');
  return [...new Set([...after.keys(), ...before.keys()])]
    .sort((a, b) => weight(b) - weight(a))
    .map((key) => {
      const [early, late] = [before.get(key), after.get(key)];
      return {
        name: ((late ?? early) as Tally).name,
        before: early ? shown(early) : null,
        after: late ? shown(late) : null,
        change: judge(early ?? NO_TALLY, late ?? NO_TALLY, key),
      };
    })
    .sort((a, b) => urgency(b) - urgency(a));
}

/** All stalls together change only if a caller's do, and the time in all goes the same way. */
function allStalls(callers: Row<StallTotals>[], { lengthRatio }: Scales): Row<StallTotals> {
  const [before, after] = (['before', 'after'] as const).map((side) => ({
    count: sum(callers, (row) => row[side]?.count ?? 0),
    time: sum(callers, (row) => row[side]?.time ?? 0),
  }));
  const rose = after.time > before.time * Math.min(1, lengthRatio) && callers.some(isRegression);
  const fell = after.time < before.time * Math.max(1, lengthRatio) && callers.some(isImprovement);
  const trend =
    rose && fell ? Math.sign(after.time - before.time * lengthRatio) : Number(rose) - Number(fell);
  return { name: 'stalls', before, after, change: changeOf(trend as Trend) };
}

type Explained = (change: Change) => Change;

/** For what also follows the load and the host, which differ between runs of the same code. */
function explainedBy(code: readonly { change: Change }[]): Explained {
  return (change) => {
    if (change === 'unmeasured') return change;
    const sameWay = isRegression({ change }) ? isRegression : isImprovement;
    return code.some(sameWay) ? change : 'same';
  };
}

/**
 * All code, and then each function. One that writes to a socket also pays for waking the reader, which
 * differs from run to run. So in a server, a function has changed only if the work that it is part of has.
 */
function compareFunctions(tallies: Tallies[], routes: { change: Change }[], scales: Scales): Row<CodeCost>[] {
  const judge = (before: Tally, after: Tally): Change => functionChange(before, after, tallies, scales);
  const [early, late] = tallies;
  const all = {
    name: late.allCode.name,
    before: costOf(early.allCode),
    after: costOf(late.allCode),
    change: judge(early.allCode, late.allCode),
  };
  const outside = { change: judge(early.outsideRoutes, late.outsideRoutes) };
  const isServer = tallies.every(({ allCode }) => allCode.requests > 0);
  const explained: Explained = isServer ? explainedBy([all, outside, ...routes]) : (change) => change;
  const functions = rowsOf(
    tallies.map((run) => run.functions),
    (a, b) => explained(judge(a, b)),
    costOf,
  );
  return [all, ...functions];
}

function descheduledShareOf({ threads }: Summary): number {
  const stalls = threads.flatMap((thread) => thread.stalls);
  const time = sum(stalls, ({ duration }) => duration);
  return time && sum(stalls, ({ causes }) => causes.descheduled) / time;
}

function measuredFiguresOf(run: Summary): Measure<Figures> {
  const own = figuresOf(run.threads, ({ duration, causes, diagnosis }) =>
    diagnosis === 'descheduled' ? 0 : duration - causes.suspended - chanceTimeOf(causes),
  );
  // A pause is timed by the clock, so a busy host stretches it as it does the stalls.
  const gcTime = own.gcTime && own.gcTime * (1 - descheduledShareOf(run));
  return [{ ...own, gcTime }, figuresOf(run.threads, ({ duration, causes }) => duration - causes.suspended)];
}

function compareFigures(
  runs: Measure<Figures>[],
  explained: Explained,
  scales: Scales,
): Comparison['figures'] {
  function row<Value>(
    name: string,
    unit: 'duration' | 'share',
    read: (figures: Figures) => Value | null | undefined,
    shown: (value: Value, figures: Figures) => number,
    judge: (before: Measure<Value>, after: Measure<Value>) => Trend,
  ): Comparison['figures'][number] {
    const [before, after] = runs.map((figures) => {
      const [withoutChance, whole] = figures.map(read);
      return withoutChance == null || whole == null
        ? null
        : { measure: [withoutChance, whole] as const, value: shown(whole, figures[1]) };
    });
    const change = before && after ? changeOf(judge(before.measure, after.measure)) : 'unmeasured';
    return { name, unit, before: before?.value ?? null, after: after?.value ?? null, change };
  }
  const p99 = (name: string, read: (figures: Figures) => Distribution | undefined, floor: number) =>
    row(
      `${name}.p99`,
      'duration',
      read,
      (delay) => delay.percentile(99),
      (before, after) => tailTrend(before, after, { tail: P99_TAIL, floor }, scales),
    );
  const share = (name: string, read: (figures: Figures) => number | null, floor: typeof BUSY_FLOOR) =>
    row(
      name,
      'share',
      read,
      (time, { elapsed }) => elapsed && time / elapsed,
      (before, after) => totalTrend(before, after, floorOf(floor, scales), scales),
    );
  return [
    ...[
      p99('delay', ({ delay }) => delay, scales.threshold / 2),
      share('utilization', ({ busyTime }) => busyTime, BUSY_FLOOR),
    ].map((symptom) => ({ ...symptom, change: explained(symptom.change) })),
    share('gc', ({ gcTime }) => gcTime, GC_FLOOR),
    p99('threadPool.delay', ({ threadPool }) => threadPool?.delay, scales.threshold * 2),
    p99('threadPool.dnsDelay', ({ threadPool }) => threadPool?.dnsDelay, scales.threshold * 2),
  ];
}

export function describeStallTotals(totals: StallTotals | null): string {
  return totals?.count ? describeSum(totals.time, totals.count, 'block') : 'none';
}

export function describeCost(cost: CodeCost | null): string {
  if (!cost) return 'none';
  const { busyTime, requests } = cost;
  return requests > 0 ? `${formatDuration(busyTime / requests)} a request` : formatDuration(busyTime);
}

export function describeRoute(totals: Comparison['routes'][number]['after']): string {
  if (!totals) return 'none';
  const parts = [
    totals.busyTime > 0 && `busy ${describeCost(totals)}`,
    totals.count > 0 && `stalled ${describeStallTotals(totals)}`,
  ];
  return parts.filter(Boolean).join(', ');
}

function wentFrom<Value>(
  { name, before, after }: Row<Value>,
  describe: (value: Value | null) => string,
): string {
  return `${name} went from ${describe(before)} to ${describe(after)}`;
}

function regressionsOf(rows: Omit<Comparison, 'regressions'>, fillers: string[]): Breach[] {
  const stallers = rows.callers
    .filter(isRegression)
    .map((row) => `the stalls of ${wentFrom(row, describeStallTotals)}`);
  const grown = rows.functions
    .filter(isRegression)
    .map((row) => `the busy time of ${wentFrom(row, describeCost)}`);
  const grownParts = grown.slice(Number(isRegression(rows.functions[0])));
  const suspects = (stallers.length > 0 ? stallers : grownParts).slice(0, SUSPECTS_NAMED);
  const gaps = Object.entries({ earlier: rows.before.missing, later: rows.after.missing });
  return [
    ...gaps.flatMap(([which, missing]) =>
      missing.length > 0 ? { problem: `the ${which} run is incomplete`, suspects: missing } : [],
    ),
    ...(rows.after.failed && !rows.before.failed ? [{ problem: 'the later run failed', suspects: [] }] : []),
    ...rows.figures.filter(isRegression).map((row) => ({
      problem: wentFrom(row, (value) => FORMATS[row.unit](value ?? 0)),
      suspects: row.name.startsWith('threadPool') ? fillers : suspects,
    })),
    ...[...stallers, ...grown].map((problem) => ({ problem, suspects: [] })),
    // A route can be new just because its path has an id in it. Its code is among the callers.
    ...rows.routes
      .filter(({ change }) => change === 'worse')
      .map((row) => ({ problem: wentFrom(row, describeRoute), suspects })),
  ];
}

function spanOf({ threads, threshold }: Summary, { elapsed }: Figures): Span {
  const ofHost = threads
    .flatMap(({ stalls }) => stalls)
    .filter(({ diagnosis }) => diagnosis === 'descheduled');
  return {
    // A run that was nothing but start-up has no time left to scale by.
    elapsed: Math.max(1, elapsed),
    longestUnnamed: ofHost.reduce((most, { duration }) => Math.max(most, duration), threshold),
  };
}

function headingOf(run: Summary): RunHeading {
  const { command, duration, ending, crashes, missing } = run;
  return {
    command,
    duration,
    failed: isFailure(ending) || crashes.length > 0,
    missing: describeMissing(missing),
    descheduled: descheduledShareOf(run),
  };
}

export function compareRuns(before: Summary, after: Summary, tolerance: number): Comparison {
  const figures = [before, after].map(measuredFiguresOf);
  const [early, late] = [before, after].map((run, index) => spanOf(run, figures[index][1]));
  const tallies = [before, after].map(talliesOf);
  const scales = {
    tolerance,
    threshold: after.threshold,
    before: early,
    after: late,
    lengthRatio: late.elapsed / early.elapsed,
    allCode: tallies[1].allCode.busyTime,
    sampleMs: Math.max(...[before, after].map(({ history }) => history?.thinned?.sampleMs ?? 0)),
  };
  const routes = rowsOf(
    tallies.map((each) => each.routes),
    (a, b) => routeChange(a, b, tallies, scales),
    (tally) => ({ count: tally.count, time: tally.time, ...costOf(tally) }),
  );
  const functions = compareFunctions(tallies, routes, scales);
  const callersBy = (judgeOverload: Explained): Row<StallTotals>[] =>
    rowsOf(
      tallies.map((each) => each.callers),
      (a, b, key) =>
        key.startsWith(OVERLOAD) ? judgeOverload(stallChange(a, b, scales)) : stallChange(a, b, scales),
      ({ count, time }) => ({ count, time }),
    );
  const knownRoutes = routes.filter((route) => route.before && route.after);
  // Version 1 of the summary has no time by function, so nothing could explain a change.
  const explained: Explained = tallies.every(({ allCode }) => allCode.busyTime > 0)
    ? explainedBy([...functions, ...knownRoutes, ...callersBy(() => 'same')])
    : (change) => change;
  const callers = callersBy(explained);
  const rows = {
    before: headingOf(before),
    after: headingOf(after),
    figures: compareFigures(figures, explained, scales),
    stalls: allStalls(callers, scales),
    callers,
    routes,
    functions,
  };
  return { ...rows, regressions: regressionsOf(rows, poolFillers(after)) };
}
