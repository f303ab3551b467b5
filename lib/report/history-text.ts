// What a terminal says of a history beside its figures: when things happened.
import { isFault } from '../analysis/diagnosis.js';
import { formatCount, formatDuration, printable } from '../model/format.js';
import { describeEvent, describeThinning, formatDate, formatPeriod } from '../model/history.js';
import { routeOf, shortPath } from '../model/names.js';
import type { Summary } from '../model/summary.js';
import type { Paint } from './paint.js';

const EVENTS_SHOWN = 10;
const STALLS_SHOWN = 5;

export function describeHistory(run: Summary, paint: Paint): string[][] {
  const { history, startedAt, duration, directory, threads } = run;
  if (!history) return [];
  const events = history.events.slice(-EVENTS_SHOWN).map((event) => ({
    at: event.at,
    text: `${printable(shortPath(event.script, directory)) || 'node'} (pid ${event.pid}) ${describeEvent(event)}`,
  }));
  const stalls = threads
    .flatMap(({ stalls, origin }) =>
      stalls.filter(isFault).map((stall) => ({ stall, at: startedAt + origin + stall.start })),
    )
    .sort((a, b) => b.stall.duration - a.stall.duration)
    .slice(0, STALLS_SHOWN)
    .map(({ at, stall: { duration, unfinished, name, context } }) => {
      const route = printable(routeOf(context) ?? '');
      const request = name.includes(route) ? '' : ` for ${route}`;
      return {
        at,
        text: `${unfinished ? 'stuck for' : 'stall of'} ${formatDuration(duration)}: ${name}${request}`,
      };
    });
  const earlier = history.events.length - events.length;
  return [
    [
      paint(
        'bold',
        `From ${formatPeriod({ from: startedAt, to: startedAt + duration }, history.utcOffset)}:`,
      ),
      ...(earlier > 0
        ? [paint('dim', `  summary.json lists ${formatCount(earlier, 'earlier event')} too.`)]
        : []),
      ...[...events, ...stalls]
        .sort((a, b) => a.at - b.at)
        .map(({ at, text }) => `  ${paint('dim', formatDate(at, history.utcOffset))}  ${text}`),
      ...describeThinning(history).map((sentence) => paint('dim', `  ${sentence}`)),
    ],
  ];
}
