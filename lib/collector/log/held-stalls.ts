// A stall's line waits until the loop has read the requests that the stall held up.
import { HeldUpMatcher } from '../../analysis/held-up.js';
import type { RequestStall } from '../../exporters/log-line-incidents.js';
import type { HeldUpRecord } from '../../model/recording.js';

/** The loop may sleep before a client has finished its handshake. */
export const SHORTEST_HOLD_MS = 100;
const LONGEST_HOLD_MS = 1000;

interface Held {
  stall: RequestStall | undefined;
  heldUp: HeldUpRecord[];
}

export class HeldStalls {
  readonly #log: (stall: RequestStall, heldUp: HeldUpRecord[]) => void;
  readonly #matcher = new HeldUpMatcher();
  readonly #held: Held[] = [];

  constructor(log: (stall: RequestStall, heldUp: HeldUpRecord[]) => void) {
    this.#log = log;
  }

  get isEmpty(): boolean {
    return this.#held.length === 0;
  }

  addStall(stall: RequestStall): void {
    const held: Held = { stall, heldUp: [] };
    this.#held.push(held);
    this.#matcher.addStall(stall, (record) => held.heldUp.push(record));
  }

  addRecord(record: HeldUpRecord): void {
    this.#matcher.addRecord(record);
  }

  /** The records are complete up to `now`. At `sleptAt` the loop had nothing left to read. Without them, all go. */
  release(now = Infinity, sleptAt = 0): void {
    for (let [held] = this.#held; held?.stall; [held] = this.#held) {
      const { stall } = held;
      const end = stall.start + stall.duration;
      if (now - end < (sleptAt > end ? SHORTEST_HOLD_MS : LONGEST_HOLD_MS)) return;
      this.#held.shift();
      // The matcher would keep its samples in memory.
      held.stall = undefined;
      this.#log(stall, held.heldUp);
    }
  }
}
