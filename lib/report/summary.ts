// The account of a run for a terminal.
import { basename } from 'node:path';
import { type HangNotice, PHASES } from '../index.js';
import { formatCount, formatDuration, formatPercentiles, formatShare, printable } from '../model/format.js';
import { scriptName, shortFrame, threadIds } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { CulpritTotal, Run, ThreadResult } from '../model/run.js';
import type { Paint } from './paint.js';

export { shortPath } from '../model/names.js';

const BAR_WIDTH = 30;
const THREADS_SHOWN = 4;
const CULPRITS_SHOWN = 10;
const HANG_FRAMES_SHOWN = 6;

function bar(share: number): string {
  const eighths = Math.round(share * BAR_WIDTH * 8);
  return ('█'.repeat(eighths >> 3) + ' ▏▎▍▌▋▊▉'[eighths & 7].trim()).padEnd(BAR_WIDTH);
}

function describeThread(thread: ThreadResult, directory: string, paint: Paint): string[] {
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
  const facts = `${threadIds(thread)}, ${formatDuration(elapsed)}, ${formatCount(iterations, 'iteration')}`;
  return [
    `${paint('bold', `loopscope: ${scriptName(thread, directory)}`)} ${paint('dim', `(${facts})`)}`,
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
  { count, total, exact, worst, source }: CulpritTotal,
  directory: string,
  paint: Paint,
): string[] {
  const { culprit, diagnosis, phase, duration, unfinished } = worst;
  const who = culprit
    ? `${exact ? '' : 'in or under '}${paint('bold', shortFrame(culprit, directory))}`
    : 'no known culprit';
  const why = unfinished ? `still stuck in ${phase} when it ended` : `${diagnosis} in ${phase}`;
  const code = source.find(({ line }) => line === culprit?.line);
  const indent = ' '.repeat(12);
  return [
    `  ${paint('red', formatDuration(total).padStart(8))}  ${who}`,
    `${indent}${formatCount(count, 'stall')}, worst ${formatDuration(duration)}, ${why}`,
    ...(code ? [indent + paint('dim', `${code.line} | ${printable(code.text.trim())}`)] : []),
  ];
}

function describeStalls({ culprits, threshold, directory }: Run, paint: Paint): string[] {
  if (culprits.length === 0) return [paint('green', `No stall of ${threshold} ms or more.`)];
  const count = sum(culprits, (each) => each.count);
  const hidden = culprits.length - CULPRITS_SHOWN;
  return [
    paint('bold', `${formatCount(count, 'stall')} of ${threshold} ms or more, by culprit:`),
    ...culprits.slice(0, CULPRITS_SHOWN).flatMap((each) => describeCulprit(each, directory, paint)),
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
    ...run.threads
      .filter((thread) => busiest.has(thread))
      .flatMap((thread) => describeThread(thread, run.directory, paint)),
    ...(hidden > 0
      ? [`Not shown: ${formatCount(hidden, 'less busy thread')}. Their stalls are included below.`, '']
      : []),
    ...describeStalls(run, paint),
    '',
  ].join('\n');
}

export function describeHang(hang: HangNotice, directory: string, paint: Paint): string {
  const frames = hang.stack
    ?.slice(0, HANG_FRAMES_SHOWN)
    .map((frame) => `at ${shortFrame(frame, directory)}`) ?? [
    'inside a native call, so there is no stack yet',
  ];
  return `${[`${paint('red', `loopscope: ${hang.msg}`)} (${threadIds(hang)})`, ...frames].join('\n    ')}\n`;
}

export function describeFiles([report, ...others]: readonly string[], paint: Paint): string {
  const profiles = others.filter((file) => file.endsWith('.cpuprofile'));
  const listed = profiles.length > 1 ? others.filter((file) => !profiles.includes(file)) : others;
  const beside = listed.map((file) => basename(file));
  if (profiles.length > 1) beside.push(`${profiles.length} .cpuprofile files`);
  return `\nReport: ${paint('bold', printable(report))}\n${paint('dim', `Beside it: ${beside.join(', ')}`)}\n`;
}
