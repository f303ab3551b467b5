// Stalled time by route. Its labels come from requests, so their number has to be bounded.
import { routeOf } from '../../model/names.js';
import { foldIds } from '../../model/routes.js';
import { type CountedStall, seconds, type Values } from './catalogue.js';

const MOST_ROUTES = 50;
const LONGEST_LABEL_CHARS = 200;
const PREFIX = 'route ';
const OTHER_ROUTES = `${PREFIX}other`;

export const STALLED_BY_ROUTE = {
  name: 'stalled_by_route',
  unit: 's',
  help: `Time in the unexpected blocks of stalls, by the request that each ran for. Routes past ${MOST_ROUTES} are "other".`,
} as const;

/** Each block is charged to its own route. `mayHoldIds` is for the stores of a monitor's own `context`. */
export function routeValues({ blocks }: CountedStall, mayHoldIds: boolean): Values {
  const values: Values = {};
  for (const { context, duration, kind } of blocks) {
    const route = routeOf(context)?.slice(0, LONGEST_LABEL_CHARS);
    const label = route && mayHoldIds ? foldIds(route) : route;
    if (label && kind !== 'expected')
      values[PREFIX + label] = [(values[PREFIX + label]?.[0] ?? 0) + seconds(duration)];
  }
  return values;
}

/** Routes and their seconds. */
export function routesIn(totals: Values): [route: string, stalled: number][] {
  return Object.keys(totals)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => [key.slice(PREFIX.length), totals[key][0]]);
}

/** Where in `totals` the values of `key` belong. */
export function boundedKey(totals: Values, key: string): string {
  const isNewRoute = !(key in totals) && key.startsWith(PREFIX);
  return isNewRoute && routesIn(totals).length >= MOST_ROUTES ? OTHER_ROUTES : key;
}
