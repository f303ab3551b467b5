// How long requests and connections waited for the loop.
import { formatCount, formatDuration, printable } from './format.js';
import { sum } from './numbers.js';
import type { Block, RequestContext } from './stall.js';

/** The result of `waitOf`, in milliseconds. */
export interface Wait {
  /** How long the request lay in the kernel before the loop read it. */
  queued: number;
  /** The time in others' blocks since then. Not all of it need have held the request up. */
  blocked: number;
  /** The block of another's that took the most of those two times. */
  behind: Block<RequestContext> | null;
  /** The kernel did not tell when the request began to arrive, so `queued` may be off by more than a few milliseconds. */
  estimated: boolean;
}

export interface RouteCount {
  /** `METHOD route`. */
  route: string;
  requests: number;
}

/** The requests that lay in the kernel during a stall. */
export interface HeldUp {
  requests: number;
  /** The longest that one was queued within the stall, in milliseconds. */
  longest: number;
  /** Most first, and only the first few. */
  routes: RouteCount[];
}

/** Sums over a route's requests, in milliseconds. */
export interface RequestTimes {
  /** How many they are of. */
  timed: number;
  /** From reaching the kernel to the end of the response. */
  latency: number;
  queued: number;
  /** In stalls after being read, its own too. */
  stalled: number;
}

export const LATENCY_PARTS = ['own', 'queued', 'blocked', 'rest'] as const;

/** The means of a route's requests: in its own code, in the kernel, in others' stalls once read, and the rest. */
export type RouteLatency = RouteCount & Record<(typeof LATENCY_PARTS)[number], number>;

export const latencyOf = (row: RouteLatency): number => sum(LATENCY_PARTS, (part) => row[part]);

/** The connections that waited to be accepted for longer than any one stretch explains. */
export interface AcceptQueue {
  connections: number;
  longestWait: number;
  /** For how long any of them was waiting. */
  time: number;
  /** The most that were queued at once, and the most that the kernel would queue. Both 0 if not known. */
  longestQueue: number;
  limit: number;
}

const ROUTES_NAMED = 10;
const ROUTES_IN_WORDS = 3;

export function addHeldUp(total: HeldUp | undefined, more: HeldUp): HeldUp {
  const counts = new Map<string, number>();
  for (const { route, requests } of [...(total?.routes ?? []), ...more.routes])
    counts.set(route, requests + (counts.get(route) ?? 0));
  const routes = Array.from(counts, ([route, requests]) => ({ route, requests }));
  return {
    requests: more.requests + (total?.requests ?? 0),
    longest: Math.max(more.longest, total?.longest ?? 0),
    routes: routes.sort((a, b) => b.requests - a.requests).slice(0, ROUTES_NAMED),
  };
}

/** As in "held up 12 requests (9 GET /health, 3 POST /orders) for up to 640 ms". */
export function describeHeldUp({ requests, longest, routes }: HeldUp): string {
  const named = routes.slice(0, ROUTES_IN_WORDS);
  const names = named.map(
    (each) =>
      `${named.length > 1 || each.requests < requests ? `${each.requests} ` : ''}${printable(each.route)}`,
  );
  if (sum(named, (each) => each.requests) < requests) names.push('…');
  return `held up ${formatCount(requests, 'request')} (${names.join(', ')}) for up to ${formatDuration(longest)}`;
}

export function describeAcceptQueue({ connections, longestWait, longestQueue, limit }: AcceptQueue): string {
  const waited = `${formatCount(connections, 'new connection')} lay in the accept queue for up to ${formatDuration(longestWait)}.`;
  if (limit === 0) return waited;
  return longestQueue > limit
    ? `${waited} The queue reached its limit of ${limit}, past which the kernel drops connections.`
    : `${waited} Up to ${longestQueue} were queued at once, of ${limit} allowed.`;
}
