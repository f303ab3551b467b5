// How long requests and connections waited for the loop.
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
  /** The longest that one was queued, in milliseconds. */
  longest: number;
  /** Most first, and only the first few. */
  routes: RouteCount[];
}

/** Sums over a route's requests, in milliseconds. */
export interface RouteWaits {
  /** From reaching the kernel to the end of the response. */
  latency: number;
  queued: number;
  /** In stalls after being read, its own too. */
  stalled: number;
}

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
