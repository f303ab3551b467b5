// The few lines that show a run in progress.

import { isFault } from '../analysis/diagnosis.js';
import { formatCount, formatDuration, formatShare } from '../model/format.js';
import { scriptName, threadIds } from '../model/names.js';
import { PHASES } from '../model/phases.js';
import type { Progress, TimeWindow } from '../model/run.js';
import { joinWindows, lengthOf, utilizationOf } from '../model/windows.js';
import type { Paint } from './paint.js';

export const LIVE_HEIGHT = 6;
const CURRENT_SPAN_MS = 1000;
const SPARKS = '▁▂▃▄▅▆▇█';
const SPARK_COUNT = 20;
const LEAST_SHARE = 0.0005;

export interface LiveSettings {
  directory: string;
  threshold: number;
  paint: Paint;
}

type Thread = Progress['threads'][number];

function current({ timeline }: Thread): TimeWindow {
  const since = timeline[timeline.length - 1].end - CURRENT_SPAN_MS;
  return joinWindows(timeline.slice(timeline.findLastIndex(({ end }) => end <= since) + 1));
}

/** A full bar is a stall. */
function sparkline({ timeline }: Thread, threshold: number): string {
  const top = SPARKS.length - 1;
  return timeline
    .slice(-SPARK_COUNT)
    .map(({ longestDelay }) => SPARKS[Math.min(top, Math.floor((longestDelay / threshold) * top))])
    .join('');
}

function row(name: string, value: string, paint: Paint): string {
  return `${paint('dim', name.padEnd(7))}${value}`;
}

function describeLoop(thread: Thread, { threshold, paint }: LiveSettings): string[] {
  const window = current(thread);
  const utilization = utilizationOf(window);
  const shares = PHASES.map((phase, index) => ({ phase, share: window.phases[index] / lengthOf(window) }))
    .filter(({ share }) => share >= LEAST_SHARE)
    .map(({ phase, share }) => `${phase} ${formatShare(Math.min(1, share))}`);
  const delay =
    thread.busyFor >= threshold
      ? paint('red', `blocked in ${thread.phase} for ${formatDuration(thread.busyFor)}`)
      : `mean ${formatDuration(window.meanDelay)}   max ${formatDuration(window.longestDelay)}`;
  return [
    row('delay', `${paint('cyan', sparkline(thread, threshold).padStart(SPARK_COUNT))}   ${delay}`, paint),
    row('phases', [...shares, `wait ${formatShare(1 - utilization)}`].join('   '), paint),
  ];
}

function describeStalls({ latestStalls }: Progress, { threshold, paint }: LiveSettings): string[] {
  if (latestStalls.length === 0)
    return [row('stalls', paint('green', `none of ${threshold} ms or more`), paint)];
  return latestStalls.map((stall, index) => {
    const { at, duration, diagnosis, phase, name } = stall;
    const why = paint('dim', `${diagnosis} in ${phase}, at ${formatDuration(at)}`);
    return row(
      index === 0 ? 'stalls' : '',
      `${paint(isFault(stall) ? 'red' : 'dim', formatDuration(duration).padEnd(8))} ${name}   ${why}`,
      paint,
    );
  });
}

/** At most LIVE_HEIGHT lines, about the thread with the longest delay in the last second. */
export function describeProgress(progress: Progress, settings: LiveSettings): string[] {
  const { directory, paint } = settings;
  const measured = progress.threads.filter(({ timeline }) => timeline.length > 0);
  const [thread] = measured.sort((a, b) => current(b).longestDelay - current(a).longestDelay);
  const title = paint('bold', '── loopscope');
  if (!thread) return [`${title}   waiting for a Node program`];
  const others = measured.length > 1 ? `, slowest of ${measured.length} threads` : '';
  const facts = [
    `${scriptName(thread, directory)} (${threadIds(thread)}${others})`,
    formatDuration(progress.elapsed),
    formatCount(progress.stallCount, 'stall'),
  ];
  return [
    [title, ...facts].join('   '),
    ...describeLoop(thread, settings),
    ...describeStalls(progress, settings),
  ];
}
