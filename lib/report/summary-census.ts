// A thread's timers and resources, for a terminal.
import type { TimerSummary } from '../model/census.js';
import {
  describeBehind,
  describeDelay,
  nameOfScheduled,
  type Shorten,
  TIMER_COLUMNS,
  timerCells,
} from '../model/census-text.js';
import { formatCount } from '../model/format.js';
import { describeResource, type Resource } from '../model/resources.js';
import type { Paint } from './paint.js';

const TIMERS_SHOWN = { byTime: 5, byLateness: 3 };
const RESOURCES_SHOWN = 10;

export function describeTimers(all: readonly TimerSummary[], shorten: Shorten, paint: Paint): string[] {
  const timers = all.filter(({ runs, place, name }) => runs > 0 && (place || !name));
  const latest = timers.filter(({ behind }) => behind).sort((a, b) => b.worstLateness - a.worstLateness);
  const shown = new Set([
    ...timers.slice(0, TIMERS_SHOWN.byTime),
    ...latest.slice(0, TIMERS_SHOWN.byLateness),
  ]);
  if (shown.size === 0) return [];
  const line = (cells: string[]): string => `  ${cells.map((cell) => cell.padStart(9)).join(' ')}`;
  const rows = [...shown].flatMap((timer) => {
    const cells = line(timerCells(timer));
    return [
      `${cells}  ${nameOfScheduled(timer, shorten)}, ${describeDelay(timer)}`,
      ...(timer.behind ? [`${' '.repeat(cells.length)}    ${paint('dim', describeBehind(timer))}`] : []),
    ];
  });
  const titles = paint('dim', line(TIMER_COLUMNS));
  return ['', paint('bold', '  Timers:'), titles, ...rows];
}

export function describeResources(resources: readonly Resource[], shorten: Shorten, paint: Paint): string[] {
  const hidden = resources.length - RESOURCES_SHOWN;
  return [
    ...resources
      .slice(0, RESOURCES_SHOWN)
      .map(
        (each) =>
          `  ${describeResource(each, shorten)}${each.referenced ? '' : paint('dim', ', which does not keep it alive')}`,
      ),
    ...(hidden > 0 ? [`  and ${formatCount(hidden, 'more group')}`] : []),
  ];
}
