// The latest stalls of a thread, for `waitOf`. One is analysed only if somebody asks for it.
import type { RawStall } from '../model/record.js';
import type { RequestContext, Stall } from '../model/stall.js';

const MOST_STALLS = 64;

type RequestStall = Stall<RequestContext>;

export class RecentStalls {
  readonly #kept: { raw: RawStall; analyse(): RequestStall; stall?: RequestStall }[] = [];

  add(raw: RawStall, analyse: () => RequestStall): void {
    if (this.#kept.push({ raw, analyse }) > MOST_STALLS) this.#kept.shift();
  }

  between(from: number, to: number): RequestStall[] {
    const stalls: RequestStall[] = [];
    for (let index = this.#kept.length - 1; index >= 0; index--) {
      const kept = this.#kept[index];
      if (kept.raw.start + kept.raw.duration <= from) break;
      if (kept.raw.start >= to) continue;
      kept.stall ??= kept.analyse();
      stalls.push(kept.stall);
    }
    return stalls;
  }
}
