// Chooses what of a run goes into report.html.

import { byConcern, byUrgency, subjectOf, verdictOn } from '../analysis/verdict.js';
import { type Distribution, type Frame, PHASES } from '../index.js';
import { formatCount, formatDuration, printable } from '../model/format.js';
import { isApplicationFrame } from '../model/frame.js';
import { FrameTable } from '../model/frame-table.js';
import { scriptName, shortPath, threadIds } from '../model/names.js';
import { rounded, sum } from '../model/numbers.js';
import {
  type CulpritTotal,
  type FlameNode,
  LIMITS,
  type Run,
  type StallRecord,
  type ThreadResult,
} from '../model/run.js';
import { coarsen, lengthOf, utilizationOf } from '../model/windows.js';
import type {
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

const MOST = { threads: 500, windows: 20_000, stalls: LIMITS.stalls, culprits: 20, flameNodes: 3000 };
const LONGEST_TEXT = 300;
const BAND_EDGES = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000];

function shown(text: string): string {
  return printable(text.length > LONGEST_TEXT ? `${text.slice(0, LONGEST_TEXT)}…` : text);
}

function withTime<Key extends string>(times: Partial<Record<Key, number>>): Partial<Record<Key, number>> {
  const entries = Object.entries(times) as [Key, number][];
  return Object.fromEntries(
    entries.flatMap(([key, time]) => (rounded(time) > 0 ? [[key, rounded(time)]] : [])),
  ) as Partial<Record<Key, number>>;
}

/** The page shows the place beside it. */
function titleOf(stall: StallRecord): string {
  return shown(subjectOf(stall, '(anonymous)'));
}

function ownerOf(frame: Frame): Owner {
  if (!isApplicationFrame(frame)) return 'node';
  return /(^|[\\/])node_modules[\\/]/.test(frame.file) ? 'dependency' : 'program';
}

function distributionOf(distribution: Distribution): PageDistribution {
  const { count } = distribution;
  const upTo = [0, ...BAND_EDGES.map((edge) => distribution.countUpTo(edge)), count];
  return {
    percentiles: percentilesOf(distribution),
    count,
    bands: upTo.slice(1).map((total, band) => count && Number(((total - upTo[band]) / count).toPrecision(3))),
  };
}

function timelineOf({ timeline, origin, snapshot }: ThreadResult, most: number): PageTimeline {
  const windows = coarsen(timeline, most);
  const ran = PHASES.flatMap((phase, index) => {
    const shares = windows.map((window) => rounded(Math.min(1, window.phases[index] / lengthOf(window))));
    return shares.some((share) => share > 0) ? [[phase, shares]] : [];
  });
  return {
    starts: windows.map(({ start }) => rounded(origin + start)),
    end: rounded(origin + snapshot.start + snapshot.elapsed),
    longestDelay: windows.map(({ longestDelay }) => rounded(longestDelay)),
    meanDelay: windows.map(({ meanDelay }) => rounded(meanDelay)),
    utilization: windows.map((window) => rounded(utilizationOf(window))),
    phases: Object.fromEntries(ran),
  };
}

function threadOf(thread: ThreadResult, directory: string, windows: number): PageThread {
  const { elapsed, iterations, utilization, stalls, delay, timerLateness } = thread.snapshot;
  return {
    name: shown(scriptName(thread, directory)),
    ids: threadIds(thread),
    elapsed,
    iterations,
    utilization,
    stalls,
    blocked: thread.blocked,
    timeline: timelineOf(thread, windows),
    delay: distributionOf(delay),
    timerLateness: timerLateness && distributionOf(timerLateness),
  };
}

function longestStalls(threads: readonly ThreadResult[], most: number, table: FrameTable): PageStall[] {
  return threads
    .flatMap(({ stalls, origin }, thread) => stalls.map((stall) => ({ stall, origin, thread })))
    .sort((a, b) => b.stall.duration - a.stall.duration)
    .slice(0, most)
    .map(({ stall, origin, thread }) => ({
      thread,
      start: rounded(origin + stall.start),
      duration: rounded(stall.duration),
      phase: stall.phase,
      phases: withTime(stall.phases),
      causes: withTime(stall.causes),
      diagnosis: stall.diagnosis,
      unfinished: stall.unfinished,
      subject: titleOf(stall),
      culprit: stall.culprit && table.index(stall.culprit),
      stack: table.indexes(stall.stack),
    }));
}

function culpritOf(total: CulpritTotal, table: FrameTable): PageCulprit {
  const { worst, source } = total;
  const { culprit, stack } = worst;
  const inDependency = culprit && ownerOf(culprit) === 'dependency';
  const caller = inDependency ? stack.find((frame) => ownerOf(frame) === 'program') : undefined;
  return {
    ...factsOf(total),
    subject: titleOf(worst),
    frame: culprit && table.index(culprit),
    caller: caller ? table.index(caller) : null,
    source: source.map(({ line, text }) => ({ line, text: printable(text) })),
  };
}

/** The heaviest `most` nodes. No node outweighs its parent, so they form a tree. */
function flameOf(root: FlameNode, most: number, table: FrameTable): PageFlame {
  const nodes = [root];
  for (const node of nodes) for (const child of node.children) nodes.push(child);
  const kept = new Set(nodes.sort((a, b) => b.time - a.time).slice(0, most));
  const convert = ({ frame, time, children }: FlameNode): PageFlame => ({
    frame: table.index(frame),
    value: rounded(time),
    children: children.filter((child) => kept.has(child)).map(convert),
  });
  return convert(root);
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
      `Of ${iterations}, ${folded.toLocaleString('en-US')} were folded into totals. Every figure and chart here includes them, but trace.json has single phases only for up to ${first} at the start of a thread, around its stalls and at its end.`,
    unlisted > 0 &&
      `The table leaves out ${formatCount(unlisted, 'shorter stall')}. The culprits and the flame graph include them.`,
    lesser > 0 && `summary.json lists ${formatCount(lesser, 'lesser culprit')} too.`,
    hidden > 0 && `summary.json and trace.json have ${formatCount(hidden, 'less busy thread')} too.`,
  ].filter((sentence) => sentence !== false);
}

function describeEnding({ code, signal }: Run['ending']): string {
  return signal ? `ended by ${signal}` : `exit code ${code}`;
}

/** `detail` scales every limit: 1 is the most that a page gets. */
export function pageDataOf(run: Run, detail: number): PageData {
  const most = (kind: keyof typeof MOST): number => Math.ceil(MOST[kind] * detail);
  const table = new FrameTable();
  const threads = byConcern(run.threads).slice(0, most('threads'));
  const windowsEach = Math.ceil(most('windows') / threads.length);
  const page = {
    threads: threads.map((thread) => threadOf(thread, run.directory, windowsEach)),
    stalls: longestStalls(threads, most('stalls'), table),
    culprits: byUrgency(run.culprits)
      .slice(0, MOST.culprits)
      .map((culprit) => culpritOf(culprit, table)),
    flame: flameOf(
      threads[0]?.stallFlame ?? {
        frame: { function: 'all stalls', file: '', line: 0, column: 0 },
        time: 0,
        children: [],
      },
      most('flameNodes'),
      table,
    ),
  };
  const verdict = verdictOn(run);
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
    verdict: { ...verdict, headline: shown(verdict.headline) },
    frames: table.frames.map((frame) => ({
      ...frame,
      function: shown(frame.function),
      file: shown(shortPath(frame.file, run.directory)),
      owner: ownerOf(frame),
    })),
    bandEdges: BAND_EDGES,
    folded: describeFolding(run, page),
  };
}
