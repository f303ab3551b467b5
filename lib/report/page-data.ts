// Chooses what of a run goes into report.html.

import { isModuleLoader } from '../analysis/loading.js';
import { byConcern, byUrgency } from '../analysis/ranking.js';
import { totalInRows } from '../analysis/top-functions.js';
import { shownRows } from '../model/busy-rows.js';
import { byFunction, type CallNode, placeholder } from '../model/call-tree.js';
import { byName, POOL_LANES } from '../model/counters.js';
import { formatCount, MEGABYTE } from '../model/format.js';
import { isLoopscopeFrame } from '../model/frame.js';
import { DAY_MS, describeThinning, formatDate, MINUTE_MS } from '../model/history.js';
import { isSameThread, scriptName, threadIds } from '../model/names.js';
import { rounded, sum } from '../model/numbers.js';
import { byPhase } from '../model/phases.js';
import { LIMITS, type Run, type ThreadResult, type TimeWindow } from '../model/run.js';
import type { BlockRecord, StallRecord } from '../model/summary.js';
import { SIZES } from '../model/usage.js';
import { coarsen, lengthOf, utilizationOf } from '../model/windows.js';
import type { PageData, PageTimeline } from './page/data.js';
import { threadSummaryOf } from './summary-json.js';

const MOST = {
  threads: 500,
  windows: 20_000,
  stalls: LIMITS.stalls,
  culprits: 20,
  flameNodes: 10_000,
  functions: 10,
  routes: 10,
};

function timelineOf(
  { timeline, origin, snapshot }: ThreadResult,
  listed: StallRecord[],
  most: number,
): PageTimeline {
  const windows = coarsen(timeline, most);
  const column = (value: (window: TimeWindow) => number): number[] =>
    windows.map((window) => rounded(value(window)));
  const shares = (time: (window: TimeWindow) => number): number[] =>
    column((window) => Math.min(1, time(window) / lengthOf(window)));
  const unlessEmpty = (values: number[]): number[] | undefined =>
    values.some((value) => value > 0) ? values : undefined;
  const listedIn = (window: TimeWindow): number =>
    listed.filter(({ start }) => start < window.end && (start >= window.start || window === windows[0]))
      .length;
  return {
    starts: column(({ start }) => origin + start),
    end: rounded(origin + snapshot.start + snapshot.elapsed),
    longestDelay: column(({ longestDelay }) => longestDelay),
    meanDelay: column(({ meanDelay }) => meanDelay),
    utilization: column(utilizationOf),
    gc: unlessEmpty(shares(({ gcTime }) => gcTime)),
    phases: byPhase((_, index) => unlessEmpty(shares(({ phases }) => phases[index]))),
    pool: byName(POOL_LANES, (lane) => unlessEmpty(column(({ pool }) => pool[lane]))),
    memory: byName(SIZES, (name) => unlessEmpty(column(({ usage }) => (usage?.[name] ?? 0) / MEGABYTE))),
    cpu: unlessEmpty(column((window) => Math.max(0, window.usage?.cpuTime ?? 0) / lengthOf(window))),
    unlisted: unlessEmpty(column((window) => window.stalls - listedIn(window))),
  };
}

/** Each `require` is half a dozen of Node's frames, which would bury the rest. */
function withLoaderFolded({ frame, time, children }: CallNode): CallNode {
  if (!isModuleLoader(frame)) return { frame, time, children: children.map(withLoaderFolded) };
  const callees = (node: CallNode): CallNode[] =>
    isModuleLoader(node.frame) ? node.children.flatMap(callees) : [withLoaderFolded(node)];
  return { frame: placeholder('(module loader)'), time, children: children.flatMap(callees) };
}

/** The heaviest nodes of all the trees. No node outweighs its parent, so they are still trees. */
function flamesOf(trees: CallNode[], most: number): CallNode[] {
  const flames = trees.map((tree) => byFunction(withLoaderFolded(tree)));
  const nodes = [...flames];
  for (const node of nodes) for (const child of node.children) nodes.push(child);
  const kept = new Set(nodes.sort((a, b) => b.time - a.time).slice(0, most));
  for (const node of nodes) node.children = node.children.filter((child) => kept.has(child));
  return flames;
}

function longestStalls(threads: readonly ThreadResult[], most: number): Set<StallRecord> {
  const stalls = threads.flatMap((thread) => thread.stalls);
  return new Set(stalls.sort((a, b) => b.duration - a.duration).slice(0, most));
}

function describeFolding(run: Run, page: Pick<PageData, 'threads' | 'culprits'>): string[] {
  const total = (count: (thread: ThreadResult) => number): number => sum(run.threads, count);
  const folded = total((thread) => thread.folded.iterations);
  const iterations = formatCount(
    total(({ snapshot }) => snapshot.iterations),
    'iteration',
  );
  const unlisted =
    total(({ snapshot }) => snapshot.stalls) - sum(page.threads, ({ stalls }) => stalls.length);
  const lesser = run.culprits.length - page.culprits.length;
  const hidden = run.threads.length - page.threads.length;
  const first = formatCount(LIMITS.eventsPerThread, 'event');
  return [
    folded > 0 &&
      !run.history &&
      `Of ${iterations}, ${folded.toLocaleString('en-US')} were folded into totals. Every figure and chart here includes them, but trace.json has single phases only for up to ${first} at the start of a thread, leading up to its stalls and at its end.`,
    unlisted > 0 &&
      `The table leaves out ${formatCount(unlisted, 'shorter stall')}. The timeline's marks, the culprits and the flame graphs include them.`,
    lesser > 0 && `summary.json lists ${formatCount(lesser, 'lesser culprit')} too.`,
    hidden > 0 && `summary.json and trace.json have ${formatCount(hidden, 'less busy thread')} too.`,
  ].filter((sentence) => sentence !== false);
}

/** `detail` scales every limit: 1 is the most that a page gets. */
export function pageDataOf(run: Run, detail: number): PageData {
  const { history, startedAt } = run;
  if (!history) return chosenData(run, detail, () => '');
  const sinceMidnight = (startedAt + history.utcOffset * MINUTE_MS) % DAY_MS;
  const midnight = startedAt - sinceMidnight;
  const threads = run.threads.map((thread) => ({ ...thread, origin: thread.origin + sinceMidnight }));
  // In a container, every process of the history has the same id.
  const since = ({ origin, snapshot }: ThreadResult): string =>
    `, from ${formatDate(midnight + origin + snapshot.start, history.utcOffset).slice(5)}`;
  const data = chosenData({ ...run, threads }, detail, since);
  return { ...data, midnight, folded: [...describeThinning(history), ...data.folded] };
}

function chosenData(run: Run, detail: number, afterLabel: (thread: ThreadResult) => string): PageData {
  const most = (kind: keyof typeof MOST): number => Math.ceil(MOST[kind] * detail);
  // The page opens on the first.
  const leads = (thread: ThreadResult): number => Number(isSameThread(thread, run.verdict.thread));
  const chosen = byConcern(run.threads)
    .sort((a, b) => leads(b) - leads(a))
    .slice(0, most('threads'));
  const longest = longestStalls(chosen, most('stalls'));
  const flames = flamesOf(
    chosen.flatMap(({ stallTree, busyTree }) => [stallTree, busyTree]),
    most('flameNodes'),
  );
  const threads = chosen.map((thread, index) => {
    const { elapsed, iterations, utilization, stalls } = thread.snapshot;
    const shown = <Each extends BlockRecord>(charge: Each): Each => ({
      ...charge,
      start: thread.origin + charge.start,
      stack: charge.stack.filter((frame) => !isLoopscopeFrame(frame)),
    });
    const listed = thread.stalls.filter((stall) => longest.has(stall));
    return {
      ...threadSummaryOf(thread),
      label: `${scriptName(thread, run.directory)} (${threadIds(thread)}${afterLabel(thread)})`,
      snapshot: { elapsed, iterations, utilization, stalls },
      stalls: listed.map((stall) => ({ ...shown(stall), blocks: stall.blocks.map(shown) })),
      topFunctions: shownRows(thread.topFunctions, MOST.functions),
      routes: thread.routes.slice(0, MOST.routes),
      latencies: thread.latencies.slice(0, MOST.routes),
      timeline: timelineOf(thread, listed, Math.ceil(most('windows') / chosen.length)),
      stallTree: flames[2 * index],
      busyTree: flames[2 * index + 1],
    };
  });
  const culprits = byUrgency(run.culprits)
    .slice(0, MOST.culprits)
    .map(({ worst, ...culprit }) => ({
      ...culprit,
      routes: culprit.routes.slice(0, MOST.routes),
      functionTotal: totalInRows(
        culprit.caller,
        run.threads.filter((thread) => culprit.threads.some((each) => isSameThread(thread, each))),
      ),
    }));
  return { ...run, threads, culprits, folded: describeFolding(run, { threads, culprits }) };
}
