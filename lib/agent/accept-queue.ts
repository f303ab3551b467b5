// Records the connections that waited to be accepted for longer than any one stretch explains.
import { highest } from '../model/numbers.js';
import type { AcceptQueueRecord } from '../model/recording.js';
import { overlapOf } from '../model/span.js';
import { currentPolls } from '../monitor/requests/polls.js';
import type { RequestSource } from '../monitor/requests/requests.js';
import { hasGrown } from './request-counts.js';

export function recordAcceptQueue(
  source: RequestSource,
  threshold: number,
  write: (record: AcceptQueueRecord) => void,
): void {
  const queue = { connections: 0, longestWait: 0, time: 0, longestQueue: 0, limit: 0 };
  let written = { ...queue };
  let countedUntil = 0;
  /** The queue is longest before any connection has waited long in it. */
  let longestQueue = 0;

  source.onAccept = ({ at, wait, estimated, queueLength, queueLimit }) => {
    longestQueue = queueLength > 0 ? Math.max(longestQueue, queueLength) : 0;
    if (estimated || wait < threshold) return;
    const gaps = currentPolls()?.gapsSince(at - wait, at) ?? [];
    if (wait - highest(gaps, (gap) => overlapOf(gap, at - wait, at)) < threshold) return;
    queue.connections++;
    queue.longestWait = Math.max(queue.longestWait, wait);
    queue.time += Math.min(wait, at - countedUntil);
    queue.longestQueue = Math.max(queue.longestQueue, longestQueue);
    queue.limit = Math.max(queue.limit, queueLimit);
    countedUntil = at;
    if (!hasGrown(queue, written)) return;
    written = { ...queue };
    write({ type: 'acceptQueue', ...queue });
  };
}
