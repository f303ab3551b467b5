import type { WatchdogSettings } from './binding.js';
import type { Subscriber } from './delivery.js';
import { currentThreadId } from './thread-id.js';

const SAMPLES_IN_SHORTEST_STALL = 5;
// The kernel fires a CPU timer at most once a tick, which is every 1 to 10 ms.
const SHORTEST_INTERVAL_MS = 1;
const LONGEST_INTERVAL_MS = 10;
// Telling starvation from one long callback takes several looks before a hang is due.
const HANG_WATCHED_FROM_SHARE = 1 / 4;

export const watchesStalls = (subscriber: Subscriber): boolean =>
  subscriber.settings.stream !== undefined || subscriber.listensTo('stall');

/** What serves all these subscribers; null if none wants stalls or hangs. */
export function watchdogFor(subscribers: readonly Subscriber[]): WatchdogSettings | null {
  const watching = subscribers.filter(watchesStalls).map(({ settings }) => settings);
  const hangs = subscribers.flatMap(({ settings }) => settings.hang ?? []);
  const threshold = Math.min(
    ...watching.map(({ stallThreshold }) => stallThreshold),
    ...watching.map(({ stream }) => (stream?.hangAfter ?? Infinity) * HANG_WATCHED_FROM_SHARE),
    ...hangs.map(({ after }) => after * HANG_WATCHED_FROM_SHARE),
  );
  if (threshold === Infinity) return null;
  const profile = watching.some((each) => each.profile);
  const interval = profile ? 0 : threshold / SAMPLES_IN_SHORTEST_STALL;
  return {
    threshold,
    threadId: currentThreadId(),
    sampleEvery: Math.min(
      Math.max(interval, SHORTEST_INTERVAL_MS),
      ...watching.map(({ stream }) => stream?.sampleEvery ?? LONGEST_INTERVAL_MS),
      LONGEST_INTERVAL_MS,
    ),
    allBusyTime: profile || watching.some(({ stream }) => stream?.allBusyTime),
    tracksContexts: watching.some(({ context }) => context),
    hangs,
  };
}
