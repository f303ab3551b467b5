// Charges each run of a timer to the line that made it. Only under `run` and `attach`.
import type { TimerTotals } from '../../model/census.js';
import type { Frame } from '../../model/frame.js';
import { PHASES } from '../../model/phases.js';
import { binding } from '../addon.js';
import type { Probe } from '../probe.js';
import type { Timeout, TimerObserver } from '../timers.js';
import { recordedPlace } from './originals.js';
import { type Origin, originOf } from './origins.js';

/** Less than this is the rounding of libuv's clock, or the wake from a sleep. */
const LEAST_EXPLAINED_MS = 5;
const SPELLS_KEPT = 64;
const { max, trunc } = Math;

/** Runs of one row, back to back. */
interface Spell {
  id: number;
  start: number;
  end: number;
}

export class TimerAccount implements TimerObserver {
  readonly #probe: Probe;
  readonly #layout = binding().layout;
  /** By the id of the origin. */
  readonly #rows: (TimerTotals | undefined)[] = [];
  readonly #changed: boolean[] = [];
  readonly #spells: Spell[] = Array.from({ length: SPELLS_KEPT }, () => ({ id: 0, start: 0, end: 0 }));
  #latestSpell = 0;
  /** The timer that ran last, until its time is known. */
  #open: TimerTotals | undefined;
  #openedAt = 0;
  /** The start of its timers phase, and the time in all such phases before. */
  #phaseStart = 0;
  #timeBefore = 0;

  constructor(probe: Probe) {
    this.#probe = probe;
  }

  now(): number {
    return this.#probe.native.now();
  }

  noteMade(origin: Origin, timer: Timeout): void {
    this.#rowOf(origin, trunc(timer._idleTimeout)).made++;
  }

  /** Node warns a tick later, with the stack of the call. */
  noteOverflow(delay: number, stackOf: () => string): void {
    const suspects = this.#rows.filter((row) => row?.delay === 1 && row.overflowed === null && row.place);
    const stack = suspects.length > 0 ? stackOf() : '';
    for (const row of suspects as TimerTotals[]) {
      const { file, line } = recordedPlace(row.place as Frame);
      if (!stack.includes(`${file}:${line}:`)) continue;
      row.overflowed = delay;
      this.#changed[row.id] = true;
    }
  }

  /** The monitor's own observer comes first, and has read the clock. */
  recordTimer(armed: number, delay: number, _: boolean, timer?: Timeout): number {
    const now = this.#probe.memory.cells[this.#layout.clockReading];
    try {
      if (timer) this.#begin(this.#rowOf(originOf(timer), delay), armed + delay, now);
    } catch {
      // The program has broken a built-in, and its timer must still run.
    }
    return now;
  }

  takeChanges(): TimerTotals[] {
    if (this.#open) this.#close(this.#probe.native.now());
    const rows = this.#rows.filter((row): row is TimerTotals => row !== undefined && this.#changed[row.id]);
    this.#changed.length = 0;
    return rows;
  }

  #rowOf({ id, kind, code, place }: Origin, delay: number): TimerTotals {
    this.#rows[id] ??= {
      id,
      kind: kind as TimerTotals['kind'],
      name: code.name,
      place,
      delay,
      longestDelay: delay,
      overflowed: null,
      made: 0,
      runs: 0,
      time: 0,
      totalLateness: 0,
      worstLateness: 0,
      worstDue: 0,
      behind: null,
    };
    const row = this.#rows[id];
    if (delay < row.delay) row.delay = delay;
    if (delay > row.longestDelay) row.longestDelay = delay;
    this.#changed[id] = true;
    return row;
  }

  #begin(row: TimerTotals, due: number, now: number): void {
    const { phaseStart } = this.#probe.memory;
    const goesOn = this.#open === row && phaseStart === this.#phaseStart;
    if (this.#open) this.#close(now);
    if (phaseStart !== this.#phaseStart) {
      this.#phaseStart = phaseStart;
      this.#timeBefore = this.#timeInEndedPhases();
    }
    const lateness = now - due;
    row.runs++;
    row.totalLateness += lateness;
    if (lateness > row.worstLateness) {
      row.worstLateness = lateness;
      row.worstDue = due;
      row.behind = lateness >= LEAST_EXPLAINED_MS ? this.#timersSince(due) : null;
    }
    this.#open = row;
    this.#openedAt = now;
    if (goesOn) return;
    this.#latestSpell = (this.#latestSpell + 1) % SPELLS_KEPT;
    const spell = this.#spells[this.#latestSpell];
    spell.id = row.id;
    spell.start = spell.end = now;
  }

  /** Nothing marks a callback's end. It lasts until the next one begins, or its phase ends. */
  #close(now: number): void {
    const row = this.#open as TimerTotals;
    const end =
      this.#probe.memory.phaseStart === this.#phaseStart
        ? now
        : this.#phaseStart + this.#timeInEndedPhases() - this.#timeBefore;
    if (end > this.#openedAt) row.time += end - this.#openedAt;
    this.#spells[this.#latestSpell].end = end;
    this.#changed[row.id] = true;
    this.#open = undefined;
  }

  #timeInEndedPhases(): number {
    const { phases, histogramLength, sum } = this.#layout;
    this.#probe.native.sync();
    return this.#probe.memory.cells[phases + PHASES.indexOf('timers') * histogramLength + sum];
  }

  #timersSince(due: number): TimerTotals['behind'] {
    const times = new Map<number, number>();
    let behind: TimerTotals['behind'] = null;
    for (let back = 0; back < SPELLS_KEPT; back++) {
      const { id, start, end } = this.#spells[(this.#latestSpell + SPELLS_KEPT - back) % SPELLS_KEPT];
      if (end <= due) break;
      const time = end - max(start, due);
      times.set(id, (times.get(id) ?? 0) + time);
      behind ??= { id, time: 0 };
      behind.time += time;
      if ((times.get(id) as number) > (times.get(behind.id) as number)) behind.id = id;
    }
    return behind;
  }
}
