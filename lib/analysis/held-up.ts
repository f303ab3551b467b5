// Joins stalls with the records of the requests that they held up. Either can come first.
import type { HeldUpRecord } from '../model/recording.js';
import type { HeldUp } from '../model/wait.js';
import { holds } from './blocks.js';

const MOST_KEPT = 256;

interface OpenStall {
  start: number;
  duration: number;
  add(heldUp: HeldUp): void;
}

function keep<Item>(items: Item[], item: Item): void {
  if (items.push(item) > MOST_KEPT) items.shift();
}

/** For one thread. */
export class HeldUpMatcher {
  readonly #stalls: OpenStall[] = [];
  #early: HeldUpRecord[] = [];

  /** `add` is called for each of the stall's records, now or later. */
  addStall({ start, duration }: Omit<OpenStall, 'add'>, add: OpenStall['add']): void {
    keep(this.#stalls, { start, duration, add });
    for (const record of this.#early.splice(0)) if (record.during >= start) this.addRecord(record);
  }

  addRecord(record: HeldUpRecord): void {
    const stall = this.#stalls.findLast((each) => holds(each, record.during));
    // The loop counts the time that stall listeners take too.
    if (stall) stall.add({ ...record, longest: Math.min(record.longest, stall.duration) });
    else keep(this.#early, record);
  }
}
