import { byName, POOL_LANES } from './counters.js';
import { sum } from './numbers.js';
import { PHASES } from './phases.js';
import type { TimeWindow } from './run.js';
import { joinUsage } from './usage.js';

export function lengthOf({ start, end }: TimeWindow): number {
  return end - start;
}

export function utilizationOf(window: TimeWindow): number {
  return Math.min(1, sum(window.phases, (time) => time) / lengthOf(window));
}

/** One window from one or more that follow each other. */
export function joinWindows(windows: readonly TimeWindow[]): TimeWindow {
  const { start } = windows[0];
  const { end } = windows[windows.length - 1];
  return {
    start,
    end,
    phases: PHASES.map((_, index) => sum(windows, ({ phases }) => phases[index])),
    longestDelay: Math.max(...windows.map(({ longestDelay }) => longestDelay)),
    meanDelay: sum(windows, (window) => window.meanDelay * lengthOf(window)) / (end - start),
    stalls: sum(windows, ({ stalls }) => stalls),
    gcTime: sum(windows, ({ gcTime }) => gcTime),
    pool: byName(POOL_LANES, (lane) => Math.max(...windows.map(({ pool }) => pool[lane]))),
    usage: joinUsage(windows.map(({ usage }) => usage)),
  };
}

/** At most `most` windows, of about equal length. Totals and peaks stay as they are. */
export function coarsen(windows: readonly TimeWindow[], most: number): TimeWindow[] {
  if (windows.length <= most) return [...windows];
  const { start } = windows[0];
  const step = (windows[windows.length - 1].end - start) / most;
  const groups: TimeWindow[][] = Array.from({ length: most }, () => []);
  for (const window of windows) {
    const middle = (window.start + window.end) / 2;
    groups[Math.min(most - 1, Math.floor((middle - start) / step))].push(window);
  }
  return groups.filter((group) => group.length > 0).map(joinWindows);
}
