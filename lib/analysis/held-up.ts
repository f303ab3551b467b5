// Joins stalls with the records of the requests that they held up. Either can come first.
import { sum } from '../model/numbers.js';
import type { HeldUpGroup, HeldUpRecord } from '../model/recording.js';
import { endOf, holds, overlapOf, type Span } from '../model/span.js';
import { addHeldUp, type HeldUp } from '../model/wait.js';

const MOST_KEPT = 256;

interface OpenStall extends Span {
  add(record: HeldUpRecord): void;
}

export interface StallPart extends Span {
  /** It is all that lies between the other parts, and has the whole stall's `start`. */
  isBetween?: boolean;
}

/** Gives each request to the part of a stall that took the most of its wait, or else to the first. */
export function heldUpByPart(
  records: readonly HeldUpRecord[],
  parts: readonly StallPart[],
): (HeldUp | undefined)[] {
  const shares: (HeldUp | undefined)[] = [];
  for (const group of records.flatMap((record) => record.groups ?? [{ ...record, from: 0, to: 0 }])) {
    const overlaps = parts.map((part) => (part.isBetween ? 0 : overlapOf(part, group.from, group.to)));
    const between = Math.min(group.longest, group.to - group.from) - sum(overlaps, (time) => time);
    const times = parts.map(({ isBetween }, index) => (isBetween ? between : overlaps[index]));
    const index = times.indexOf(Math.max(...times));
    if (index < 0) break;
    const longest = Math.min(group.longest, parts[index].duration);
    shares[index] = addHeldUp(shares[index], { ...group, longest });
  }
  return shares;
}

/** A group that `heldUpByPart` gives to this part of `stall`. Its wait overlaps no other. */
export function groupBehind(part: StallPart, stall: Span, heldUp: HeldUp): HeldUpGroup {
  const from = part.isBetween ? endOf(stall) : part.start;
  return { ...heldUp, from, to: from + part.duration };
}

function keep<Item>(items: Item[], item: Item): void {
  if (items.push(item) > MOST_KEPT) items.shift();
}

/** For one thread. */
export class HeldUpMatcher {
  readonly #stalls: OpenStall[] = [];
  #early: HeldUpRecord[] = [];

  /** `add` is called for each of the stall's records, now or later. */
  addStall({ start, duration }: Span, add: OpenStall['add']): void {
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
