import { Culprits } from '../../analysis/culprit-totals.js';
import { heldUpByPart } from '../../analysis/held-up.js';
import { LIMITS, type Progress, type StallRecord } from '../../model/run.js';
import { addHeldUp } from '../../model/wait.js';
import type { RecordedThread } from './thread.js';

const LATEST = 3;

/** Stacks are most of a stall's size, so a block that would have been no stall loses its own. */
function withFewerBlocks(stall: StallRecord, threshold: number): StallRecord {
  const blocks = stall.blocks
    .slice(0, LIMITS.blocksPerStall)
    .map((block) => (block.duration < threshold ? { ...block, stack: [] } : block));
  return { ...stall, blocks };
}

/** The stalls of all threads: every one in the totals, and the longest one by one. */
export class RunStalls {
  readonly culprits = new Culprits();
  count = 0;
  latest: Progress['latestStalls'] = [];
  readonly #kept: { thread: RecordedThread; stall: StallRecord }[] = [];

  /** `parts` are its `chargesOf`. */
  add(thread: RecordedThread, whole: StallRecord, parts: readonly StallRecord[]): void {
    const culprits = this.culprits.add(whole, parts, thread.pid, (frame) => thread.locate(frame));
    const stall = withFewerBlocks(whole, thread.threshold);
    thread.heldUp.addStall(stall, (record) => {
      stall.heldUp = addHeldUp(stall.heldUp, record);
      for (const [index, share] of heldUpByPart([record], parts).entries())
        if (share) culprits[index].heldUp = addHeldUp(culprits[index].heldUp, share);
    });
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
