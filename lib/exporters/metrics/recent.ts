import { SlidingWindow } from '../../analysis/sliding-window.js';
import type { Snapshot } from '../../model/snapshot.js';

export const DEFAULT_WINDOW = 60_000;
const SNAPSHOTS_KEPT = 6;

/** Makes a function that cuts a monitor's latest snapshot down to about its last `length` milliseconds. */
export function recentPart(length: number): (now: Snapshot) => Snapshot {
  const window = new SlidingWindow<Snapshot>(length, SNAPSHOTS_KEPT);
  return (now) => {
    const start = window.startFor(now);
    return start ? now.since(start) : now;
  };
}
