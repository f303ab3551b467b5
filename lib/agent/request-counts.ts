// Counts and times the requests of each route, so that a run can say what one request costs.
import { evenDraw } from '../model/numbers.js';
import type { RequestsRecord } from '../model/recording.js';
import { currentPolls, LONG_GAP_MS } from '../monitor/requests/polls.js';
import type { RequestStore } from '../monitor/requests/request-store.js';
import type { RequestSource } from '../monitor/requests/requests.js';

/** Naming a route takes microseconds. After this many requests one in two stands for both, and so on. */
const NAMED_IN_FULL = 10_000;
/** Totals are written whenever one has grown by this much, so that a killed process needs no last record. */
const GROWTH = 1.01;
/** Where a router has no patterns, each path is a route. */
const MOST_ROUTES = 1000;

export function hasGrown<Name extends string>(
  totals: Record<Name, number>,
  written: Record<Name, number>,
): boolean {
  for (const name in totals) if (totals[name] > written[name] * GROWTH) return true;
  return false;
}

const noTotals = () => ({ count: 0, timed: 0, latency: 0, queued: 0, stalled: 0 });

export function countRequests(
  source: RequestSource,
  threshold: number,
  write: (record: RequestsRecord) => void,
): void {
  const routes = new Map<string, Record<'totals' | 'written', ReturnType<typeof noTotals>>>();
  // Sampled apart, so that the few that waited are not lost among the many that did not.
  const answered = { prompt: 0, late: 0 };

  source.onAnswer = (store: RequestStore): void => {
    const { readAt, queued } = store;
    const polls = currentPolls();
    const isLate = queued >= LONG_GAP_MS || (polls !== undefined && polls.latest - readAt >= threshold);
    const serial = isLate ? ++answered.late : ++answered.prompt;
    const standsFor = Math.ceil(serial / NAMED_IN_FULL);
    if (evenDraw(serial) * standsFor >= 1) return;
    const answeredAt = polls?.now() ?? Number.NaN;
    const route = store.name();
    if (route === null || (routes.size === MOST_ROUTES && !routes.has(route))) return;
    const row = routes.get(route) ?? { totals: noTotals(), written: noTotals() };
    routes.set(route, row);
    const { totals } = row;
    totals.count += standsFor;
    if (polls && queued >= 0) {
      totals.timed += standsFor;
      totals.latency += standsFor * (answeredAt - readAt + queued);
      totals.queued += standsFor * queued;
      totals.stalled += standsFor * polls.timeInGaps(readAt, answeredAt, threshold);
    }
    if (!hasGrown(totals, row.written)) return;
    row.written = { ...totals };
    const { count, ...times } = totals;
    write({ type: 'requests', route, count, times });
  };
}
