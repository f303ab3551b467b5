// The account of a run for a terminal.

import { basename } from 'node:path';
import { blamedFrame, isFault } from '../analysis/diagnosis.js';
import { byConcern, byUrgency } from '../analysis/ranking.js';
import { hasOwnFunction } from '../analysis/stall-record.js';
import { describeSum } from '../analysis/verdict.js';
import { describeTotal, type NamedRow, shownRows } from '../model/busy-rows.js';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import type { Breach } from '../model/gates.js';
import { isSameThread, scriptName, sharesOf, shortFrame, shortPath, threadIds } from '../model/names.js';
import { highest, sum } from '../model/numbers.js';
import { PHASES } from '../model/phases.js';
import type { HangNotice } from '../model/stall.js';
import {
  type Culprit,
  PERCENTILES,
  type Spread,
  type Summary,
  type ThreadSummary,
} from '../model/summary.js';
import { describeAcceptQueue, describeHeldUp, latencyOf } from '../model/wait.js';
import { describeHistory } from './history-text.js';
import type { Paint } from './paint.js';
import { describeResources, describeTimers } from './summary-census.js';

const BAR_WIDTH = 30;
const THREADS_SHOWN = 4;
const CULPRITS_SHOWN = 10;
const TOP_SHOWN = 5;
const ROUTES_SHOWN = 3;
const HANG_FRAMES_SHOWN = 6;
const BUSY = { leastMs: 250, shareOfRun: 0.1 };

function bar(share: number): string {
  const eighths = Math.round(Math.min(1, share) * BAR_WIDTH * 8);
  return ('█'.repeat(eighths >> 3) + ' ▏▎▍▌▋▊▉'[eighths & 7].trim()).padEnd(BAR_WIDTH);
}

const formatSpread = (spread: Spread): string =>
  PERCENTILES.map((name) => `${name} ${formatDuration(spread[name])}`).join('   ');

function describeVerdict({ verdict }: Summary, paint: Paint): string[] {
  const { status, headline, detail, advice, notes } = verdict;
  return [
    paint('bold', `loopscope: ${paint(status === 'healthy' ? 'green' : 'red', headline)}`),
    ...[detail, ...(advice ? [advice] : [])].map((text) => `  ${text}`),
    ...notes.map((note) => `  - ${note}`),
  ];
}

function describeCulprit(culprit: Culprit, paint: Paint): string[] {
  const { count, blocks, activity, total, longest, diagnosis, waitsIn, source, causes, phases, routes } =
    culprit;
  const frame = blamedFrame(culprit);
  const who = paint('bold', culprit.name);
  const moreRoutes = routes.length > ROUTES_SHOWN ? ', …' : '';
  const facts = [
    blocks > count && formatCount(blocks, 'block'),
    blocks > 1 && `longest ${formatDuration(longest)}`,
    culprit.unfinished
      ? `still stuck in ${culprit.phase} when it ended`
      : `${sharesOf(causes)} in ${sharesOf(phases)}`,
    ['expected', 'starvation', 'large-read'].includes(diagnosis) && diagnosis,
    frame && activity && printable(activity),
    waitsIn && `waits in ${waitsIn}`,
    culprit.inWorker && 'in a worker',
    printable(
      routes
        .slice(0, ROUTES_SHOWN)
        .map(({ route }) => route)
        .join(', '),
    ) + moreRoutes,
  ];
  return [
    `  ${culprit.caller && !hasOwnFunction(culprit) && routes.length === 0 ? 'In or under ' : ''}${who}: ${paint(isFault(culprit) ? 'red' : 'dim', describeSum(total, count))}`,
    `      ${facts.filter(Boolean).join('; ')}`,
    ...(culprit.heldUp ? [`      ${describeHeldUp(culprit.heldUp)}`] : []),
    ...(source === null ? [] : [`      ${paint('dim', `${frame?.line} | ${printable(source)}`)}`]),
  ];
}

function describeStalls({ culprits, threads, threshold, missing }: Summary, paint: Paint): string[] {
  const lost = missing.stalls > 0 ? `, besides ${missing.stalls} that the recording lost` : '';
  if (culprits.length === 0) return [`No stall of ${threshold} ms or more${lost}.`];
  const count = sum(threads, ({ snapshot }) => snapshot.stalls);
  const hidden = culprits.length - CULPRITS_SHOWN;
  return [
    paint('bold', `${formatCount(count, 'stall')} of ${threshold} ms or more${lost}:`),
    ...byUrgency(culprits)
      .slice(0, CULPRITS_SHOWN)
      .flatMap((each) => describeCulprit(each, paint)),
    ...(hidden > 0 ? [`  and ${formatCount(hidden, 'lesser culprit')}`] : []),
  ];
}

/** Whether much of its time went to work, other than loading and expected blocks. */
function isBusy({ snapshot, stalls }: ThreadSummary): boolean {
  const least = Math.max(BUSY.leastMs, snapshot.elapsed * BUSY.shareOfRun);
  const excused = sum(stalls, (stall) => (isFault(stall) ? 0 : stall.duration));
  return snapshot.busyTime - excused >= least || stalls.some(({ diagnosis }) => diagnosis === 'overload');
}

function describeBusyTime({ topFunctions, routes, snapshot }: ThreadSummary, paint: Paint): string[] {
  const list = (title: string, items: NamedRow[]): string[] => {
    const rows = items.map((row) => {
      const share = formatShare(Math.min(1, row.time / snapshot.busyTime));
      const total = describeTotal(row);
      return `  ${formatDuration(row.time).padStart(9)} ${share.padStart(7)}  ${row.name}${total && paint('dim', `; ${total}`)}`;
    });
    return rows.length > 0 ? ['', paint('bold', `  Busy time by ${title}:`), ...rows] : [];
  };
  const byRoute = routes.slice(0, TOP_SHOWN).map((row) => ({ ...row, name: printable(row.route) }));
  return [...list('function', shownRows(topFunctions, TOP_SHOWN)), ...list('route', byRoute)];
}

function describeLatencies({ latencies, acceptQueue }: ThreadSummary, paint: Paint): string[] {
  const line = (cells: string[], name: string): string =>
    `  ${cells.map((cell) => cell.padStart(9)).join(' ')}  ${name}`.trimEnd();
  const rows = latencies.slice(0, TOP_SHOWN).map((row) => {
    const times = [latencyOf(row), row.own, row.queued + row.blocked, row.rest];
    return line(
      times.map(formatDuration),
      `${printable(row.route)} ${paint('dim', `(${formatCount(row.requests, 'request')})`)}`,
    );
  });
  const titles = paint('dim', line(['in all', 'own code', 'for loop', 'the rest'], ''));
  return [
    ...(rows.length > 0 ? ['', paint('bold', '  Mean latency by route:'), titles, ...rows] : []),
    ...(acceptQueue ? ['', `  ${describeAcceptQueue(acceptQueue)}`] : []),
  ];
}

function describeThread(thread: ThreadSummary, directory: string, paint: Paint): string[] {
  const { snapshot, delay, timerLateness, threadPool, gcTime } = thread;
  const { elapsed, iterations, utilization, phases, waitTime } = snapshot;
  const row = (name: string, value: string): string => `  ${name.padEnd(15)}${value}`;
  const timeRow = (name: string, time: number): string => {
    const share = elapsed && time / elapsed;
    return `  ${name.padEnd(8)}${formatDuration(time).padStart(9)} ${formatShare(share).padStart(7)}  ${paint(name === 'wait' ? 'dim' : 'cyan', bar(share).trimEnd())}`.trimEnd();
  };
  const lateness = timerLateness?.count
    ? `${formatSpread(timerLateness)}   ${paint('dim', formatCount(timerLateness.count, 'timer'))}`
    : timerLateness
      ? 'no timer ran'
      : 'not measured';
  const pool =
    threadPool?.delay.max &&
    `${formatSpread(threadPool.delay)}   ${paint('dim', formatCount(threadPool.size, 'thread'))}`;
  const facts = `${threadIds(thread)}, ${formatDuration(elapsed)}, ${formatCount(iterations, 'iteration')}`;
  return [
    `${paint('bold', scriptName(thread, directory))} ${paint('dim', `(${facts})`)}`,
    row('utilization', formatShare(utilization)),
    row('delay', formatSpread(delay)),
    row('timer lateness', lateness),
    ...(pool ? [row('thread pool', pool)] : []),
    ...(gcTime ? [row('GC', `${formatDuration(gcTime)} in all`)] : []),
    '',
    ...PHASES.map((phase) => timeRow(phase, phases[phase].sum)),
    timeRow('wait', waitTime),
    ...(isBusy(thread) ? describeBusyTime(thread, paint) : []),
    ...describeLatencies(thread, paint),
    ...describeTimers(thread.timers, (file) => shortPath(file, directory), paint),
  ];
}

function foldThreads(threads: readonly ThreadSummary[], noun: string): string[][] {
  if (threads.length === 0) return [];
  const busy = formatDuration(sum(threads, ({ snapshot }) => snapshot.busyTime));
  const delay = formatDuration(highest(threads, ({ snapshot }) => snapshot.delay.max));
  return [[`${formatCount(threads.length, noun)}: busy for ${busy} in all, longest delay ${delay}`]];
}

/** The verdict's thread, the main thread of most concern, and the others only if something happened in them. */
function describeThreads({ threads, directory, verdict }: Summary, paint: Paint): string[][] {
  const concern = (thread: ThreadSummary): number =>
    isSameThread(thread, verdict.thread) ? 2 : Number(thread.stalls.some(isFault) || isBusy(thread));
  const isQuiet = (thread: ThreadSummary): boolean => concern(thread) === 0;
  const ranked = byConcern(threads).sort((a, b) => concern(b) - concern(a));
  const first = ranked.find(({ threadId }) => threadId === 0) ?? ranked[0];
  const others = ranked.filter((thread) => thread !== first);
  const active = [first, ...others.filter((thread) => !isQuiet(thread))];
  return [
    ...active.slice(0, THREADS_SHOWN).map((thread) => describeThread(thread, directory, paint)),
    ...foldThreads(active.slice(THREADS_SHOWN), 'more thread'),
    ...foldThreads(others.filter(isQuiet), 'quiet thread'),
  ];
}

function describeAlive({ threads, directory, stop }: Summary, paint: Paint): string[][] {
  const shorten = (file: string): string => shortPath(file, directory);
  const waitsForWorker = (pid: number): boolean =>
    threads.some((each) => each.pid === pid && each.resources?.some(({ type }) => type === 'worker'));
  const alive = threads.filter(
    ({ pid, threadId, resources }) =>
      resources?.some(({ referenced }) => referenced) && (threadId === 0 || waitsForWorker(pid)),
  );
  return alive
    .sort((a, b) => a.threadId - b.threadId)
    .slice(0, THREADS_SHOWN)
    .map((thread) => {
      const where = threads.length > 1 ? ` in ${scriptName(thread, directory)} (${threadIds(thread)})` : '';
      return [
        paint('bold', `Alive${where} ${stop ? 'when it was stopped' : 'at the end'}:`),
        ...describeResources(thread.resources ?? [], shorten, paint),
      ];
    });
}

export function describeRun(run: Summary, paint: Paint): string {
  const measured =
    run.threads.length > 0
      ? [describeStalls(run, paint), ...describeAlive(run, paint), ...describeThreads(run, paint)]
      : [];
  return [describeVerdict(run, paint), ...describeHistory(run, paint), ...measured]
    .map((lines) => `\n${lines.join('\n')}\n`)
    .join('');
}

export function describeBreaches(breaches: readonly Breach[], paint: Paint): string {
  const lines = breaches.flatMap(({ problem, suspects }) => [
    paint('red', `loopscope: ${problem}`),
    ...suspects.map((suspect) => `  ${suspect}`),
  ]);
  return `\n${lines.join('\n') || paint('green', 'loopscope: every limit was kept')}\n`;
}

export function describeHang(hang: HangNotice, directory: string, paint: Paint): string {
  const frames = hang.stack
    ?.slice(0, HANG_FRAMES_SHOWN)
    .map((frame) => `at ${shortFrame(frame, directory)}`) ?? ['there is no stack yet'];
  return `${[`${paint('red', `loopscope: ${hang.msg}`)} (${threadIds(hang)})`, ...frames].join('\n    ')}\n`;
}

export function describeFiles([report, ...others]: readonly string[], paint: Paint): string {
  const profiles = others.filter((file) => file.endsWith('.cpuprofile'));
  const listed = profiles.length > 1 ? others.filter((file) => !profiles.includes(file)) : others;
  const beside = listed.map((file) => basename(file));
  if (profiles.length > 1) beside.push(`${profiles.length} .cpuprofile files`);
  return `\nReport: ${paint('bold', printable(report))}\n${paint('dim', `Beside it: ${beside.join(', ')}`)}\n`;
}
