// Pairs timers that ran very late with the blocks that held them up. Either record can come first.
import { blockBehind } from '../../analysis/late-timer.js';
import type { Incident, RequestStall } from '../../exporters/log-line-incidents.js';
import type { LateTimerRecord } from '../../model/census.js';

const KEPT = 20;

export class LateTimers {
  readonly #onPair: (timer: LateTimerRecord, block: Incident) => void;
  readonly #stalls: RequestStall[] = [];
  #timers: LateTimerRecord[] = [];

  constructor(onPair: (timer: LateTimerRecord, block: Incident) => void) {
    this.#onPair = onPair;
  }

  addStall(stall: RequestStall): void {
    if (this.#stalls.push(stall) > KEPT) this.#stalls.shift();
    this.#pair();
  }

  addTimer(timer: LateTimerRecord): void {
    if (this.#timers.push(timer) > KEPT) this.#timers.shift();
    this.#pair();
  }

  /** Like its stall, a timer gets no line if it waited for loading, an expected block or a pause of the process. */
  #pair(): void {
    this.#timers = this.#timers.filter((timer) => {
      const { block } = blockBehind<Incident>(timer.due, timer.lateness, this.#stalls) ?? {};
      if (block?.kind === 'block' && block.cause !== 'suspended') this.#onPair(timer, block);
      return block === undefined;
    });
  }
}
