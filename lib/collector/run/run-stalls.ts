import { Culprits } from '../../analysis/culprit-totals.js';
import { LIMITS, type Progress, type StallRecord } from '../../model/run.js';
import type { RecordedThread } from './thread.js';

const LATEST = 3;

/** The stalls of all threads: every one in the totals, and the longest one by one. */
export class RunStalls {
  readonly culprits = new Culprits();
  count = 0;
  latest: Progress['latestStalls'] = [];
  readonly #kept: { thread: RecordedThread; stall: StallRecord }[] = [];

  add(thread: RecordedThread, stall: StallRecord): void {
    this.culprits.add(stall, thread.pid);
    this.count++;
    this.latest = [{ ...stall, at: thread.origin + stall.start }, ...this.latest].slice(0, LATEST);

    const rank = ({ unfinished, duration }: StallRecord): number => (unfinished ? Infinity : duration);
    const place = this.#kept.findLastIndex((kept) => rank(kept.stall) >= rank(stall)) + 1;
    this.#kept.splice(place, 0, { thread, stall });
    for (const shortest of this.#kept.splice(LIMITS.stalls)) shortest.thread.forgetStall(shortest.stall);
  }

  keptOf(thread: RecordedThread): StallRecord[] {
    return this.#kept
      .flatMap((kept) => (kept.thread === thread ? kept.stall : []))
      .sort((a, b) => a.start - b.start);
  }
}
