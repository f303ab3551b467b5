// The account of a run for a terminal.
import { isAbsolute, relative } from 'node:path';
import {
  formatCount,
  formatDuration,
  formatFrame,
  formatPercentiles,
  formatShare,
  printable,
} from '../core/format.js';
import { type Frame, type HangNotice, PHASES } from '../index.js';
import type { Paint } from './paint.js';
import type { CulpritTotal, Run, ThreadResult } from './run.js';

const BAR_WIDTH = 30;
const THREADS_SHOWN = 4;
const CULPRITS_SHOWN = 10;
const HANG_FRAMES_SHOWN = 6;

/** Relative to the working directory, for a file under it. */
export function shortPath(file: string): string {
  const short = isAbsolute(file) ? relative(process.cwd(), file) : file;
  return short.startsWith('..') ? file : short;
}

function shortFrame(frame: Frame): string {
  return formatFrame({ ...frame, file: shortPath(frame.file) });
}

function bar(share: number): string {
  const eighths = Math.round(share * BAR_WIDTH * 8);
  return ('█'.repeat(eighths >> 3) + ' ▏▎▍▌▋▊▉'[eighths & 7].trim()).padEnd(BAR_WIDTH);
}

function threadName({ pid, threadId }: { pid: number; threadId: number }): string {
  return threadId === 0 ? `pid ${pid}` : `pid ${pid}, worker ${threadId}`;
}

function describeThread(thread: ThreadResult, paint: Paint): string[] {
  const { elapsed, iterations, utilization, delay, timerLateness, phases, waitTime } = thread.snapshot;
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
  const facts = `${threadName(thread)}, ${formatDuration(elapsed)}, ${formatCount(iterations, 'iteration')}`;
  return [
    `${paint('bold', `loopscope: ${printable(shortPath(thread.script)) || 'node'}`)} ${paint('dim', `(${facts})`)}`,
    row('utilization', formatShare(utilization)),
    row('delay', formatPercentiles(delay)),
    row('timer lateness', lateness),
    '',
    ...PHASES.map((phase) => timeRow(phase, phases[phase].sum)),
    timeRow('wait', waitTime),
    '',
  ];
}

function describeCulprit(
  { culprit, source, cause, phase, count, total, worst, exact }: CulpritTotal,
  paint: Paint,
): string[] {
  const who = culprit
    ? `${exact ? '' : 'in or under '}${paint('bold', shortFrame(culprit))}`
    : 'no known culprit';
  const why = cause === 'unfinished' ? `still stuck in ${phase} when it ended` : `${cause} in ${phase}`;
  const indent = ' '.repeat(12);
  return [
    `  ${paint('red', formatDuration(total).padStart(8))}  ${who}`,
    `${indent}${formatCount(count, 'stall')}, worst ${formatDuration(worst)}, ${why}`,
    ...(source ? [indent + paint('dim', `${culprit?.line} | ${printable(source)}`)] : []),
  ];
}

function describeStalls({ culprits, threshold }: Run, paint: Paint): string[] {
  if (culprits.length === 0) return [paint('green', `No stall of ${threshold} ms or more.`)];
  const count = culprits.reduce((sum, each) => sum + each.count, 0);
  const hidden = culprits.length - CULPRITS_SHOWN;
  return [
    paint('bold', `${formatCount(count, 'stall')} of ${threshold} ms or more, by culprit:`),
    ...culprits.slice(0, CULPRITS_SHOWN).flatMap((each) => describeCulprit(each, paint)),
    ...(hidden > 0 ? [`  and ${formatCount(hidden, 'lesser culprit')}`] : []),
  ];
}

export function describeRun(run: Run, paint: Paint): string {
  if (run.threads.length === 0)
    return 'loopscope: nothing was measured; the command started no Node program, or cleared NODE_OPTIONS.\n';
  const busiest = new Set(
    run.threads.toSorted((a, b) => b.snapshot.busyTime - a.snapshot.busyTime).slice(0, THREADS_SHOWN),
  );
  const hidden = run.threads.length - busiest.size;
  return [
    '',
    ...run.threads.filter((thread) => busiest.has(thread)).flatMap((thread) => describeThread(thread, paint)),
    ...(hidden > 0
      ? [`Not shown: ${formatCount(hidden, 'less busy thread')}. Their stalls are included below.`, '']
      : []),
    ...describeStalls(run, paint),
    '',
  ].join('\n');
}

export function describeHang(hang: HangNotice, paint: Paint): string {
  const frames = hang.stack?.slice(0, HANG_FRAMES_SHOWN).map((frame) => `at ${shortFrame(frame)}`) ?? [
    'inside a native call, so there is no stack yet',
  ];
  return `${[`${paint('red', `loopscope: ${hang.msg}`)} (${threadName(hang)})`, ...frames].join('\n    ')}\n`;
}
