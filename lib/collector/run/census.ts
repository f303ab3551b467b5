// Adds up what a thread recorded of its timers and resources.
import { ResourceCounts } from '../../analysis/growth.js';
import { blockBehind, LEAST_BEHIND } from '../../analysis/late-timer.js';
import type {
  CensusRecord,
  CensusSummary,
  LateTimerRecord,
  ResourcesRecord,
  TimerSummary,
  TimerTotals,
} from '../../model/census.js';
import { nameOfScheduled } from '../../model/census-text.js';
import { shortPath } from '../../model/names.js';
import { sum } from '../../model/numbers.js';
import type { BlockRecord, StallRecord } from '../../model/summary.js';

/** Enough to reach back past a graceful shutdown. */
const LISTS_KEPT = 64;
const TIMERS_LISTED = 50;
/** Ctrl-C reaches the program first, which may be closing things by the time that the command hears of it. */
const SIGNAL_MS = 50;
const NO_ID = -1;

/** On the thread's timeline. */
export interface CensusEnd {
  /** When the thread was last seen, and its I/O events by then. */
  time: number;
  events: number;
  /** It ran to its end, or is a worker that was terminated. */
  hasEnded: boolean;
  /** When the program was stopped; Infinity if it was not. */
  stoppedAt: number;
}

const aliveIn = ({ resources }: ResourcesRecord, id: number): number =>
  sum(resources, ({ origin, count }) => (origin === id ? count : 0));

export class ThreadCensus {
  readonly #timers = new Map<number, TimerTotals>();
  readonly #mostAlive = new Map<number, number>();
  readonly #lists: ResourcesRecord[] = [];
  readonly #counts = new ResourceCounts();
  /** Under `register`, the only timers that are known. */
  readonly #lateTimers = new Map<string, TimerTotals>();
  #immediates: CensusSummary['immediates'] = [];
  #exceptions: CensusSummary['exceptions'] = null;

  add(record: CensusRecord): void {
    if (record.type === 'timers') {
      for (const timer of record.timers) this.#timers.set(timer.id, timer);
      this.#immediates = record.immediates;
    } else if (record.type === 'exceptions') {
      const { name, place, count, error, duration } = record;
      this.#exceptions = { name, place, count, error, duration };
    } else if (record.type === 'lateTimer') {
      this.#addLateTimer(record);
    } else {
      if (this.#lists.push(record) > LISTS_KEPT) this.#lists.shift();
      this.#counts.add(record);
      for (const { origin: id } of record.resources)
        if (id !== undefined)
          this.#mostAlive.set(id, Math.max(this.#mostAlive.get(id) ?? 0, aliveIn(record, id)));
    }
  }

  result(end: CensusEnd, stalls: readonly StallRecord[], directory: string): CensusSummary {
    const until = Math.min(end.time, end.stoppedAt - SIGNAL_MS);
    const list = this.#lists.findLast(({ time }) => time <= until) ?? this.#lists.at(0);
    // A loop that is stuck takes no census.
    const wasAlive =
      (!end.hasEnded || end.time > end.stoppedAt - SIGNAL_MS) && !stalls.some(({ unfinished }) => unfinished);
    const behind = ({ worstDue, worstLateness, behind }: TimerTotals): TimerSummary['behind'] => {
      const found = blockBehind<BlockRecord>(worstDue, worstLateness, stalls);
      if (found) return { what: 'block', name: found.block.name, time: found.time };
      const other = behind && behind.time >= worstLateness * LEAST_BEHIND && this.#timers.get(behind.id);
      const name = other && nameOfScheduled(other, (file) => shortPath(file, directory));
      return name ? { what: 'timers', name, time: behind.time } : null;
    };
    // Those that neither ran nor have a place are Node's own, such as the timeouts of sockets.
    const timers = [...this.#timers.values(), ...this.#lateTimers.values()]
      .filter(({ place, runs }) => place !== null || runs > 0)
      .sort((a, b) => b.time - a.time || b.worstLateness - a.worstLateness)
      .slice(0, TIMERS_LISTED)
      .map((totals): TimerSummary => {
        const { id, totalLateness, worstDue, ...figures } = totals;
        return {
          ...figures,
          alive: list && wasAlive ? aliveIn(list, id) : 0,
          mostAlive: this.#mostAlive.get(id) ?? 0,
          meanLateness: totals.runs && totalLateness / totals.runs,
          behind: behind(totals),
          ...(id === NO_ID && { onlyLate: true }),
        };
      });
    return {
      timers,
      immediates: this.#immediates,
      exceptions: this.#exceptions,
      resources: list && wasAlive ? list.resources : null,
      growth: this.#counts.growthUntil({ time: until, events: Math.max(end.events, list?.events ?? 0) }),
    };
  }

  #addLateTimer({ kind, name, place, delay, due, lateness }: LateTimerRecord): void {
    const key = JSON.stringify([kind, name, place]);
    const known = this.#lateTimers.get(key);
    if (!known && this.#lateTimers.size === TIMERS_LISTED) return;
    const isWorst = lateness > (known?.worstLateness ?? 0);
    this.#lateTimers.set(key, {
      ...{ id: NO_ID, kind, name, place, overflowed: null, made: 0, time: 0, behind: null },
      delay: Math.min(delay, known?.delay ?? delay),
      longestDelay: Math.max(delay, known?.longestDelay ?? delay),
      runs: (known?.runs ?? 0) + 1,
      totalLateness: (known?.totalLateness ?? 0) + lateness,
      worstLateness: isWorst || !known ? lateness : known.worstLateness,
      worstDue: isWorst || !known ? due : known.worstDue,
    });
  }
}
