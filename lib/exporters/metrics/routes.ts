// Stalled time by route. Its labels come from requests, so their number has to be bounded.
import { routeOf } from '../../model/names.js';
import { type CountedStall, seconds, type Values } from './catalogue.js';

const MOST_ROUTES = 50;
const LONGEST_LABEL_CHARS = 200;
const PREFIX = 'route ';
const OTHER_ROUTES = `${PREFIX}other`;
/** A segment that is a number, has three digits or more, or is an address. `v2` and `oauth2` are not. */
const ID = /(?<=\/)(?:\d+|(?!:)(?:[^/\d]*\d){3}[^/]*|[^/]+(?:@|%40)[^/]*)(?=\/|$)/g;

export const STALLED_BY_ROUTE = {
  name: 'stalled_by_route',
  unit: 's',
  help: `Time in the unexpected blocks of stalls, by the request that each ran for. Routes past ${MOST_ROUTES} are "other".`,
} as const;

/** Each block is charged to its own route. */
export function routeValues({ blocks }: CountedStall): Values {
  const values: Values = {};
  for (const { context, duration, kind } of blocks) {
    const label = routeOf(context)?.slice(0, LONGEST_LABEL_CHARS).replace(ID, ':id');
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
