// Wording for timers, in the terminal, the page and the log. A browser can use it too.
import type { Scheduled, TimerFigures, TimerSummary } from './census.js';
import { formatDuration, printable } from './format.js';

export type Shorten = (file: string) => string;

/** As in "heartbeat (app.js:4)". */
export function nameOfScheduled({ name, place }: Scheduled, shorten: Shorten): string {
  const line = place && `${shorten(place.file)}:${place.line}`;
  return printable(name && line ? `${name} (${line})` : name || line || 'an unnamed callback');
}

/** As in "every 1.00 s", or "after up to 20.0 ms". */
export function describeDelay({
  kind,
  delay,
  longestDelay,
}: Pick<TimerFigures, 'kind' | 'delay' | 'longestDelay'>): string {
  return `${kind === 'interval' ? 'every' : 'after'} ${delay < longestDelay ? 'up to ' : ''}${formatDuration(longestDelay)}`;
}

/** Empty if nothing is known to have made it late. */
export function describeBehind({ behind }: TimerSummary): string {
  if (!behind) return '';
  const time = formatDuration(behind.time);
  return behind.what === 'block'
    ? `waited ${time} for a block: ${behind.name}`
    : `waited ${time} for timers, mostly ${behind.name}`;
}

export const formatNumber = (count: number): string => Math.round(count).toLocaleString('en-US');

export const TIMER_COLUMNS = ['alive', 'runs', 'time', 'mean late', 'max late'];

export function timerCells({
  mostAlive,
  runs,
  time,
  meanLateness,
  worstLateness,
  onlyLate,
}: TimerSummary): string[] {
  const cells = [...[mostAlive, runs].map(formatNumber), ...[time, meanLateness].map(formatDuration)];
  return [...cells.map((cell) => (onlyLate ? '-' : cell)), formatDuration(worstLateness)];
}
