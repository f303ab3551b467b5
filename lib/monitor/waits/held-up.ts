// Records which requests lay in the kernel during each stall. The loop reads them only after it.
import type { HeldUpGroup, HeldUpRecord } from '../../model/recording.js';
import { overlapOf, type Span } from '../../model/span.js';
import { addHeldUp } from '../../model/wait.js';
import { currentPolls, LONG_GAP_MS } from '../requests/polls.js';
import type { RequestStore } from '../requests/request-store.js';

/** Naming a route takes microseconds. In a larger batch, each name stands for several requests. */
const NAMED_IN_BATCH = 100;
const MOST_GROUPS = 8;

const timeQueuedIn = (stall: Span, { readAt, queued }: RequestStore): number =>
  overlapOf(stall, readAt - queued, readAt);

/** A request counts once, for the stall that took the most of its wait. */
function stallBehind(store: RequestStore, threshold: number): Span | undefined {
  let [most, found]: [number, Span?] = [LONG_GAP_MS];
  for (const gap of currentPolls()?.gapsSince(store.readAt - store.queued, store.readAt) ?? []) {
    const time = gap.duration >= threshold ? timeQueuedIn(gap, store) : 0;
    if (time >= most) [most, found] = [time, gap];
  }
  return found;
}

/** `stores` are in the order of their waits. One in every `step` is named. */
function groupOf(stall: Span, stores: readonly RequestStore[], step: number): HeldUpGroup {
  const routes = stores.flatMap((store, index) => {
    const route = index % step === 0 ? store.name() : null;
    return route === null ? [] : [{ route, requests: Math.min(step, stores.length - index) }];
  });
  const longest = timeQueuedIn(stall, stores[stores.length - 1]);
  const { readAt, queued } = stores[stores.length >> 1];
  const heldUp = addHeldUp(undefined, { requests: stores.length, longest, routes });
  return { ...heldUp, from: readAt - queued, to: readAt };
}

function recordOf(stall: Span, stores: RequestStore[]): HeldUpRecord {
  stores.sort((one, other) => timeQueuedIn(stall, one) - timeQueuedIn(stall, other));
  const [size, step] = [MOST_GROUPS, NAMED_IN_BATCH].map((most) => Math.ceil(stores.length / most));
  const groups: HeldUpGroup[] = [];
  for (let first = 0; first < stores.length; first += size)
    groups.push(groupOf(stall, stores.slice(first, first + size), step));
  const total = groups.reduce(addHeldUp, { requests: 0, longest: 0, routes: [] });
  return { type: 'heldUp', during: stall.start + stall.duration / 2, ...total, groups };
}

/** Returns what takes each late request. By the time that `afterPoll` calls back, the routers have seen them. */
export function heldUpRecorder(
  threshold: number,
  write: (record: HeldUpRecord) => void,
  afterPoll: (work: () => void) => void,
): (store: RequestStore) => void {
  /** By the start of the stall. */
  const batches = new Map<number, { stall: Span; stores: RequestStore[] }>();

  function writeBatches(): void {
    const all = [...batches.values()];
    batches.clear();
    for (const { stall, stores } of all) write(recordOf(stall, stores));
  }

  return (store) => {
    const stall = stallBehind(store, threshold);
    if (!stall) return;
    if (batches.size === 0) afterPoll(writeBatches);
    const stores = batches.get(stall.start)?.stores ?? [];
    batches.set(stall.start, { stall, stores });
    stores.push(store);
  };
}
