// Stalled time by route. Its labels come from requests, so their number has to be bounded.
import { routeOf } from '../../model/names.js';
import { foldIds } from '../../model/routes.js';
import { LONGEST_ROUTE_CHARS, MOST_ROUTES, OTHER_ROUTES } from '../../model/wait-table.js';
import { type CountedStall, seconds, type Values } from './catalogue.js';

const PREFIX = 'route ';
export const WAIT_PREFIX = 'request_wait ';

export const STALLED_BY_ROUTE = {
  name: 'stalled_by_route',
  unit: 's',
  help: `Time in the unexpected blocks of stalls, by the request that each ran for. Routes past ${MOST_ROUTES} are "other".`,
} as const;

/** Each block is charged to its own route. `mayHoldIds` is for the stores of a monitor's own `context`. */
export function routeValues({ blocks }: CountedStall, mayHoldIds: boolean): Values {
  const values: Values = {};
  for (const { context, duration, kind } of blocks) {
    const route = routeOf(context)?.slice(0, LONGEST_ROUTE_CHARS);
    const label = route && mayHoldIds ? foldIds(route) : route;
    if (label && kind !== 'expected')
      values[PREFIX + label] = [(values[PREFIX + label]?.[0] ?? 0) + seconds(duration)];
  }
  return values;
}

/** Routes and the first of their values: by default, their stalled seconds. */
export function routesIn(totals: Values, prefix = PREFIX): [route: string, stalled: number][] {
  return Object.keys(totals)
    .filter((key) => key.startsWith(prefix))
    .map((key) => [key.slice(prefix.length), totals[key][0]]);
}

/** Where in `totals` the values of `key` belong. */
export function boundedKey(totals: Values, key: string): string {
  const prefix = key in totals ? undefined : [PREFIX, WAIT_PREFIX].find((each) => key.startsWith(each));
  return prefix && routesIn(totals, prefix).length >= MOST_ROUTES ? prefix + OTHER_ROUTES : key;
}
