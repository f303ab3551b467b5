// The account of a run for a terminal.
import { basename } from 'node:path';
import { isFault } from '../analysis/diagnosis.js';
import { finalPoolOf, gcTimeOf } from '../analysis/figures.js';
import { topFunctions } from '../analysis/top-functions.js';
import { byConcern, byUrgency, describeSum, fullSubjectOf, verdictOn } from '../analysis/verdict.js';
import { formatCount, formatDuration, formatPercentiles, formatShare, printable } from '../model/format.js';
import type { Breach } from '../model/gates.js';
import { blameOf, scriptName, sharesOf, shortFrame, threadIds } from '../model/names.js';
import { highest, sum } from '../model/numbers.js';
import { PHASES } from '../model/phases.js';
import type { CulpritTotal, Run, ThreadResult } from '../model/run.js';
import type { HangNotice } from '../model/stall.js';
import type { Paint } from './paint.js';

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

function describeVerdict(run: Run, paint: Paint): string[] {
  const { status, headline, detail, advice, notes } = verdictOn(run);
  return [
    paint('bold', `loopscope: ${paint(status === 'healthy' ? 'green' : 'red', headline)}`),
    ...[detail, ...(advice ? [advice] : [])].map((text) => `  ${text}`),
    ...notes.map((note) => `  - ${note}`),
  ];
}

function describeCulprit(culprit: CulpritTotal, directory: string, paint: Paint): string[] {
  const { count, total, exact, worst, typical, frame, source, causes, phases, routes } = culprit;
  const who = paint('bold', fullSubjectOf(typical, directory));
  const moreRoutes = routes.length > ROUTES_SHOWN ? ', …' : '';
  const facts = [
    count > 1 && `longest ${formatDuration(worst.duration)}`,
    worst.unfinished
      ? `still stuck in ${worst.phase} when it ended`
      : `${sharesOf(causes)} in ${sharesOf(phases)}`,
    (typical.diagnosis === 'expected' || typical.diagnosis === 'starvation') && typical.diagnosis,
    typical.waitsIn && `waits in ${typical.waitsIn}`,
    typical.threadId !== 0 && 'in a worker',
    printable(
      routes
        .slice(0, ROUTES_SHOWN)
        .map(({ route }) => route)
        .join(', '),
    ) + moreRoutes,
  ];
  const code = source.find(({ line }) => line === frame?.line);
  return [
    `  ${frame && !exact ? 'In or under ' : ''}${who}: ${paint(isFault(typical) ? 'red' : 'dim', describeSum(total, count))}`,
    `      ${facts.filter(Boolean).join('; ')}`,
    ...(code ? [`      ${paint('dim', `${code.line} | ${printable(code.text.trim())}`)}`] : []),
  ];
}

function describeStalls({ culprits, threshold, directory }: Run, paint: Paint): string[] {
  if (culprits.length === 0) return [`No stall of ${threshold} ms or more.`];
  const count = sum(culprits, (each) => each.count);
  const hidden = culprits.length - CULPRITS_SHOWN;
  return [
    paint('bold', `${formatCount(count, 'stall')} of ${threshold} ms or more:`),
    ...byUrgency(culprits)
      .slice(0, CULPRITS_SHOWN)
      .flatMap((each) => describeCulprit(each, directory, paint)),
    ...(hidden > 0 ? [`  and ${formatCount(hidden, 'lesser culprit')}`] : []),
  ];
}

/** Whether much of its time went to work that no stall names. */
function isBusy({ snapshot, blocked, stalls }: ThreadResult): boolean {
  const least = Math.max(BUSY.leastMs, snapshot.elapsed * BUSY.shareOfRun);
  return snapshot.busyTime - blocked >= least || stalls.some(({ diagnosis }) => diagnosis === 'overload');
}

function describeBusyTime(
  { busyTree, routes, snapshot }: ThreadResult,
  directory: string,
  paint: Paint,
): string[] {
  const list = (title: string, items: { name: string | null; time: number }[]): string[] => {
    const rows = items.slice(0, TOP_SHOWN).map(({ name, time }) => {
      const share = formatShare(Math.min(1, time / snapshot.busyTime));
      return `  ${formatDuration(time).padStart(9)} ${share.padStart(7)}  ${name}`;
    });
    return rows.length > 0 ? ['', paint('bold', `  Busy time by ${title}:`), ...rows] : [];
  };
  return [
    ...list(
      'function',
      topFunctions(busyTree).map((each) => ({ name: blameOf(each, directory), time: each.time })),
    ),
    ...list(
      'route',
      routes.map(({ route, time }) => ({ name: printable(route), time })),
    ),
  ];
}

function describeThread(thread: ThreadResult, directory: string, paint: Paint): string[] {
  const { snapshot } = thread;
  const { elapsed, iterations, utilization, delay, timerLateness, phases, waitTime } = snapshot;
  const threadPool = finalPoolOf(snapshot);
  const row = (name: string, value: string): string => `  ${name.padEnd(15)}${value}`;
  const timeRow = (name: string, time: number): string => {
    const share = elapsed && time / elapsed;
    return `  ${name.padEnd(8)}${formatDuration(time).padStart(9)} ${formatShare(share).padStart(7)}  ${paint(name === 'wait' ? 'dim' : 'cyan', bar(share).trimEnd())}`.trimEnd();
  };
  const lateness = timerLateness?.count
    ? `${formatPercentiles(timerLateness)}   ${paint('dim', formatCount(timerLateness.count, 'timer'))}`
    : timerLateness
      ? 'no timer ran'
      : 'not measured';
  const pool =
    threadPool?.delay.max &&
    `${formatPercentiles(threadPool.delay)}   ${paint('dim', formatCount(threadPool.size, 'thread'))}`;
  const gcTime = gcTimeOf(snapshot);
  const facts = `${threadIds(thread)}, ${formatDuration(elapsed)}, ${formatCount(iterations, 'iteration')}`;
  return [
    `${paint('bold', scriptName(thread, directory))} ${paint('dim', `(${facts})`)}`,
    row('utilization', formatShare(utilization)),
    row('delay', formatPercentiles(delay)),
    row('timer lateness', lateness),
    ...(pool ? [row('thread pool', pool)] : []),
    ...(gcTime ? [row('GC', `${formatDuration(gcTime)} in all`)] : []),
    '',
    ...PHASES.map((phase) => timeRow(phase, phases[phase].sum)),
    timeRow('wait', waitTime),
    ...(isBusy(thread) ? describeBusyTime(thread, directory, paint) : []),
  ];
}

function foldThreads(threads: readonly ThreadResult[], noun: string): string[][] {
  if (threads.length === 0) return [];
  const busy = formatDuration(sum(threads, ({ snapshot }) => snapshot.busyTime));
  const delay = formatDuration(highest(threads, ({ snapshot }) => snapshot.delay.max));
  return [[`${formatCount(threads.length, noun)}: busy for ${busy} in all, longest delay ${delay}`]];
}

/** The main thread of most concern, and the others only if something happened in them. */
function describeThreads({ threads, directory }: Run, paint: Paint): string[][] {
  const isQuiet = (thread: ThreadResult): boolean => !thread.stalls.some(isFault) && !isBusy(thread);
  const ranked = byConcern(threads).sort((a, b) => Number(isQuiet(a)) - Number(isQuiet(b)));
  const first = ranked.find(({ threadId }) => threadId === 0) ?? ranked[0];
  const others = ranked.filter((thread) => thread !== first);
  const active = [first, ...others.filter((thread) => !isQuiet(thread))];
  return [
    ...active.slice(0, THREADS_SHOWN).map((thread) => describeThread(thread, directory, paint)),
    ...foldThreads(active.slice(THREADS_SHOWN), 'more thread'),
    ...foldThreads(others.filter(isQuiet), 'quiet thread'),
  ];
}

export function describeRun(run: Run, paint: Paint): string {
  const measured = run.threads.length > 0 ? [describeStalls(run, paint), ...describeThreads(run, paint)] : [];
  return [describeVerdict(run, paint), ...measured].map((lines) => `\n${lines.join('\n')}\n`).join('');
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
