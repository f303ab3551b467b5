// Chooses what of a run goes into report.html.

import { blamedFrame, isFault } from '../analysis/diagnosis.js';
import { isModuleLoader } from '../analysis/loading.js';
import { topFunctions } from '../analysis/top-functions.js';
import { byConcern, byUrgency, fullSubjectOf, type Verdict, verdictOn } from '../analysis/verdict.js';
import { byFunction, type CallNode, placeholder } from '../model/call-tree.js';
import { byName, GC_KINDS, POOL_LANES } from '../model/counters.js';
import type { Distribution } from '../model/distribution.js';
import { formatCount, formatDuration, printable } from '../model/format.js';
import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { FrameTable } from '../model/frame-table.js';
import { blameOf, routeOf, scriptName, shortPath, threadIds } from '../model/names.js';
import { rounded, sum } from '../model/numbers.js';
import { byPhase } from '../model/phases.js';
import {
  type CulpritTotal,
  LIMITS,
  type Run,
  type StallRecord,
  type ThreadResult,
  type TimeWindow,
} from '../model/run.js';
import { coarsen, lengthOf, utilizationOf } from '../model/windows.js';
import type {
  NamedTime,
  Owner,
  PageCulprit,
  PageData,
  PageDistribution,
  PageFlame,
  PageStall,
  PageThread,
  PageTimeline,
} from './page/data.js';
import { factsOf, percentilesOf } from './summary-json.js';

const MOST = {
  threads: 500,
  windows: 20_000,
  stalls: LIMITS.stalls,
  culprits: 20,
  flameNodes: 10_000,
  functions: 10,
  routes: 10,
};
const LONGEST_TEXT = 300;
const BAND_EDGES = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000];

/** What the parts of one page share. */
interface Selection {
  directory: string;
  table: FrameTable;
  windowsEach: number;
  stalls: Set<StallRecord>;
  flames: Map<CallNode, CallNode>;
  flameNodes: Set<CallNode>;
}

function shown(text: string): string {
  return printable(text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text);
}

function withTime<Key extends string>(times: Partial<Record<Key, number>>): Partial<Record<Key, number>> {
  const entries = Object.entries(times) as [Key, number][];
  return Object.fromEntries(
    entries.flatMap(([key, time]) => (rounded(time) > 0 ? [[key, rounded(time)]] : [])),
  ) as Partial<Record<Key, number>>;
}

function ownerOf(frame: Frame): Owner {
  if (isOwnFrame(frame)) return 'program';
  return isApplicationFrame(frame) ? 'dependency' : 'node';
}

function routesOf(routes: ThreadResult['routes']): NamedTime[] {
  return routes.slice(0, MOST.routes).map(({ route, time }) => ({ name: shown(route), time: rounded(time) }));
}

function distributionOf(distribution: Distribution): PageDistribution {
  const { count, min } = distribution;
  const upTo = [0, ...BAND_EDGES.map((edge) => distribution.countUpTo(edge)), count];
  return {
    percentiles: percentilesOf(distribution),
    count,
    min,
    bands: upTo.slice(1).map((total, band) => count && Number(((total - upTo[band]) / count).toPrecision(3))),
  };
}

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

function flameOf({ frame, time, children }: CallNode, selection: Selection): PageFlame {
  return {
    frame: selection.table.index(frame),
    value: rounded(time),
    children: children
      .filter((child) => selection.flameNodes.has(child))
      .map((child) => flameOf(child, selection)),
  };
}

function threadOf(thread: ThreadResult, selection: Selection): PageThread {
  const { directory } = selection;
  const { elapsed, iterations, utilization, stalls, delay, timerLateness, threadPool, gc } = thread.snapshot;
  const listed = thread.stalls.filter((stall) => selection.stalls.has(stall));
  return {
    label: shown(`${scriptName(thread, directory)} (${threadIds(thread)})`),
    elapsed,
    iterations,
    utilization,
    stalls,
    blocked: thread.blocked,
    timeline: timelineOf(thread, listed, selection.windowsEach),
    delay: distributionOf(delay),
    timerLateness: timerLateness && distributionOf(timerLateness),
    pool: threadPool && {
      size: threadPool.size,
      work: thread.poolWork,
      ...byName(POOL_LANES, (lane) => distributionOf(threadPool[lane])),
    },
    gc:
      gc &&
      GC_KINDS.map((kind) => ({
        kind,
        count: gc[kind].count,
        time: gc[kind].sum,
        longest: gc[kind].max,
      })).filter(({ count }) => count > 0),
    stallFlame: flameOf(selection.flames.get(thread.stallTree) as CallNode, selection),
    busyFlame: flameOf(selection.flames.get(thread.busyTree) as CallNode, selection),
    functions: topFunctions(thread.busyTree)
      .slice(0, MOST.functions)
      .map((top) => ({ name: shown(blameOf(top, directory) ?? ''), time: rounded(top.time) })),
    routes: routesOf(thread.routes),
  };
}

function stallsOf({ stalls, origin }: ThreadResult, thread: number, selection: Selection): PageStall[] {
  const { directory, table } = selection;
  return stalls
    .filter((stall) => selection.stalls.has(stall))
    .map((stall) => {
      const { phase, diagnosis, kind, callbacks, unfinished, context } = stall;
      const blamed = blamedFrame(stall);
      return {
        thread,
        phase,
        diagnosis,
        kind,
        callbacks,
        unfinished,
        start: rounded(origin + stall.start),
        duration: rounded(stall.duration),
        longestCallback: rounded(stall.longestCallback),
        throttled: rounded(stall.throttled),
        phases: withTime(stall.phases),
        causes: withTime(stall.causes),
        title: shown(fullSubjectOf(stall, directory)),
        fault: isFault(stall),
        route: shown(routeOf(context) ?? ''),
        traceId: shown(context?.traceId ?? ''),
        waitsIn: shown(stall.waitsIn ?? ''),
        blamed: blamed && table.index(blamed),
        stack: table.indexes(stall.stack),
      };
    });
}

function culpritOf(total: CulpritTotal, directory: string): PageCulprit {
  const { typical, frame, source, routes } = total;
  return {
    ...factsOf(total),
    title: shown(fullSubjectOf(typical, directory)),
    fault: isFault(typical),
    routes: routesOf(routes),
    line: frame?.line ?? null,
    source: source.map(({ line, text }) => ({ line, text: printable(text) })),
  };
}

function longestStalls(threads: readonly ThreadResult[], most: number): Set<StallRecord> {
  const stalls = threads.flatMap((thread) => thread.stalls);
  return new Set(stalls.sort((a, b) => b.duration - a.duration).slice(0, most));
}

/** No node outweighs its parent, so those of each graph form a tree. */
function heaviestNodes(flames: Iterable<CallNode>, most: number): Set<CallNode> {
  const nodes = [...flames];
  for (const node of nodes) for (const child of node.children) nodes.push(child);
  return new Set(nodes.sort((a, b) => b.time - a.time).slice(0, most));
}

/** The page opens on the first, so that is the one with the verdict's stall or its wait for the pool. */
function inOrderShown({ threads, culprits }: Run, { status }: Verdict): ThreadResult[] {
  const [leading] = ['hung', 'blocked', 'overloaded'].includes(status) ? byUrgency(culprits) : [];
  const bearing = ({ stalls, snapshot }: ThreadResult): number =>
    status === 'pool-saturated'
      ? sum(POOL_LANES, (lane) => snapshot.threadPool?.[lane].sum ?? 0)
      : Number(stalls.includes(leading?.worst));
  return byConcern(threads).sort((a, b) => bearing(b) - bearing(a));
}

function describeFolding(run: Run, page: Pick<PageData, 'threads' | 'stalls' | 'culprits'>): string[] {
  const total = (count: (thread: ThreadResult) => number): number => sum(run.threads, count);
  const folded = total((thread) => thread.foldedIterations);
  const iterations = formatCount(
    total(({ snapshot }) => snapshot.iterations),
    'iteration',
  );
  const unlisted = total(({ snapshot }) => snapshot.stalls) - page.stalls.length;
  const lesser = run.culprits.length - page.culprits.length;
  const hidden = run.threads.length - page.threads.length;
  const first = formatCount(LIMITS.eventsPerThread, 'event');
  return [
    folded > 0 &&
      `Of ${iterations}, ${folded.toLocaleString('en-US')} were folded into totals. Every figure and chart here includes them, but trace.json has single phases only for up to ${first} at the start of a thread, leading up to its stalls and at its end.`,
    unlisted > 0 &&
      `The table leaves out ${formatCount(unlisted, 'shorter stall')}. The timeline's marks, the culprits and the flame graphs include them.`,
    lesser > 0 && `summary.json lists ${formatCount(lesser, 'lesser culprit')} too.`,
    hidden > 0 && `summary.json and trace.json have ${formatCount(hidden, 'less busy thread')} too.`,
  ].filter((sentence) => sentence !== false);
}

function describeEnding({ code, signal }: Run['ending']): string {
  if (code === null && signal === null) return 'not seen to end';
  return signal ? `ended by ${signal}` : `exit code ${code}`;
}

/** `detail` scales every limit: 1 is the most that a page gets. */
export function pageDataOf(run: Run, detail: number): PageData {
  const most = (kind: keyof typeof MOST): number => Math.ceil(MOST[kind] * detail);
  const { directory } = run;
  const table = new FrameTable();
  const verdict = verdictOn(run);
  const threads = inOrderShown(run, verdict).slice(0, most('threads'));
  const trees = threads.flatMap(({ stallTree, busyTree }) => [stallTree, busyTree]);
  const flames = new Map(trees.map((tree) => [tree, byFunction(withLoaderFolded(tree))]));
  const selection: Selection = {
    directory,
    table,
    windowsEach: Math.ceil(most('windows') / threads.length),
    stalls: longestStalls(threads, most('stalls')),
    flames,
    flameNodes: heaviestNodes(flames.values(), most('flameNodes')),
  };
  const page = {
    threads: threads.map((thread) => threadOf(thread, selection)),
    stalls: threads.flatMap((thread, index) => stallsOf(thread, index, selection)),
    culprits: byUrgency(run.culprits)
      .slice(0, MOST.culprits)
      .map((culprit) => culpritOf(culprit, directory)),
  };
  return {
    ...page,
    command: shown(run.command.join(' ')),
    facts: [
      `${new Date(run.startedAt).toISOString().slice(0, 16).replace('T', ' ')} UTC`,
      formatDuration(run.duration),
      ...new Set(run.threads.map(({ node }) => `Node ${node.slice(1)}`)),
      describeEnding(run.ending),
    ],
    threshold: run.threshold,
    verdict: { ...verdict, headline: shown(verdict.headline), notes: verdict.notes.map(shown) },
    frames: table.frames.map((frame) => ({
      ...frame,
      function: shown(frame.function),
      file: shown(shortPath(frame.file, directory)),
      owner: ownerOf(frame),
    })),
    bandEdges: BAND_EDGES,
    folded: describeFolding(run, page),
  };
}
