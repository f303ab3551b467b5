// Records which requests lay in the kernel during each stall. The loop reads them only after it.
import { setImmediate } from 'node:timers';
import { routeOf } from '../model/names.js';
import type { HeldUpRecord } from '../model/recording.js';
import { addHeldUp } from '../model/wait.js';
import { currentPolls, LONG_GAP_MS, overlapOf, type Span } from '../monitor/requests/polls.js';
import type { RequestStore } from '../monitor/requests/request-store.js';
import type { RequestSource } from '../monitor/requests/requests.js';
import { quietly } from './start.js';

/** Naming a route takes microseconds. In a larger batch, each name stands for several requests. */
const NAMED_IN_BATCH = 100;

const timeQueuedIn = (stall: Span, { readAt, queued }: RequestStore): number =>
  overlapOf(stall, readAt - queued, readAt);

/** A request counts once, for the stall that took the most of its wait. */
function stallBehind(store: RequestStore, threshold: number): Span | undefined {
  let [most, found]: [number, Span?] = [LONG_GAP_MS];
  for (const gap of currentPolls()?.gapsSince(store.readAt - store.queued, store.readAt) ?? []) {
    const time = gap.end - gap.start >= threshold ? timeQueuedIn(gap, store) : 0;
    if (time >= most) [most, found] = [time, gap];
  }
  return found;
}

function recordOf(stall: Span, stores: readonly RequestStore[]): HeldUpRecord {
  const step = Math.ceil(stores.length / NAMED_IN_BATCH);
  const routes = [];
  let longest = 0;
  for (const [index, store] of stores.entries()) {
    longest = Math.max(longest, timeQueuedIn(stall, store));
    const route = index % step === 0 ? routeOf(store.describe()) : null;
    if (route !== null) routes.push({ route, requests: Math.min(step, stores.length - index) });
  }
  const heldUp = addHeldUp(undefined, { requests: stores.length, longest, routes });
  return { type: 'heldUp', during: (stall.start + stall.end) / 2, ...heldUp };
}

export function recordHeldUp(
  source: RequestSource,
  threshold: number,
  write: (record: HeldUpRecord) => void,
): void {
  /** By the start of the stall. */
  const batches = new Map<number, { stall: Span; stores: RequestStore[] }>();

  function writeBatches(): void {
    for (const { stall, stores } of batches.values()) quietly(() => write(recordOf(stall, stores)));
    batches.clear();
  }

  source.onLate = (store) => {
    const stall = stallBehind(store, threshold);
    if (!stall) return;
    // By the end of this poll the routers have seen them. The loop is not made to turn for it.
    if (batches.size === 0) setImmediate(writeBatches).unref();
    const batch = batches.get(stall.start) ?? { stall, stores: [] };
    batches.set(stall.start, batch);
    batch.stall = stall;
    batch.stores.push(store);
  };
}
