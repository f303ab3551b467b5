// Counts the requests of each route, so that two runs can be compared by what one request costs.
import { routeOf } from '../model/names.js';
import type { RequestsRecord } from '../model/recording.js';
import type { RequestStore } from '../monitor/requests/open-requests.js';
import type { RequestSource } from '../monitor/requests/requests.js';

/** Naming a route takes microseconds. After this many requests one in two stands for both, and so on. */
const NAMED_IN_FULL = 10_000;
/** Its multiples fall evenly between 0 and 1, and in step with no pattern of a load. */
const GOLDEN_RATIO = 0.6180339887498949;
/** A count is written whenever it has grown by this much, so that a killed process needs no last record. */
const GROWTH = 1.01;
/** Where a router has no patterns, each path is a route. */
const MOST_ROUTES = 1000;

export function countRequests(source: RequestSource, write: (record: RequestsRecord) => void): void {
  const routes = new Map<string, { count: number; written: number }>();
  let answered = 0;
  source.onAnswer = (store: RequestStore): void => {
    const standsFor = Math.ceil(++answered / NAMED_IN_FULL);
    if (((answered * GOLDEN_RATIO) % 1) * standsFor >= 1) return;
    const route = routeOf(source.describe(store));
    if (route === null || (routes.size === MOST_ROUTES && !routes.has(route))) return;
    const counts = routes.get(route) ?? { count: 0, written: 0 };
    routes.set(route, counts);
    counts.count += standsFor;
    if (counts.count < counts.written * GROWTH) return;
    counts.written = counts.count;
    write({ type: 'requests', route, count: counts.count });
  };
}
