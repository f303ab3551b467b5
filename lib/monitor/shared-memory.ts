// Reads the memory that the addon writes, whether live or from another process's file.
import { byName, type Counters, emptyCounters, GC_KINDS, subtractCounters } from '../model/counters.js';
import type { PhaseEvent, TimerEvent } from '../model/events.js';
import { bucketOf, EMPTY, type Histogram } from '../model/histogram.js';
import { sum } from '../model/numbers.js';
import { PHASES } from '../model/phases.js';
import { POOL_WORK, type PoolWork } from '../model/record.js';
import { type ContainerMemory, USAGE_FIELDS, type Usage } from '../model/usage.js';
import type { Layout } from './binding.js';

const TEAR_TOLERANCE_MS = 1;
const MOST_COPIES = 20;

export class SharedMemory {
  readonly cells: Float64Array;
  readonly #layout: Layout;

  constructor(layout: Layout, cells: Float64Array = new Float64Array(layout.length)) {
    this.#layout = layout;
    this.cells = cells;
  }

  get startedAt(): number {
    return this.cells[this.#layout.startedAt];
  }

  get stoppedAt(): number | undefined {
    return this.cells[this.#layout.stoppedAt] || undefined;
  }

  get samplesTaken(): number {
    return this.cells[this.#layout.samplesTaken];
  }

  /** Has the samples delivered when this stretch ends. */
  noteSampledStore(): void {
    this.cells[this.#layout.hasSampledStore] = 1;
  }

  get waitTime(): number {
    return this.cells[this.#layout.waitTime];
  }

  get poolSize(): number {
    return this.cells[this.#layout.poolSize];
  }

  /** How often each kind of work was seen holding a thread of the pool. */
  get poolWork(): Record<PoolWork, number> {
    return byName(POOL_WORK, (_, index) => this.cells[this.#layout.poolWork + index]);
  }

  /** Only a thread that is recorded has it. */
  get usage(): Usage {
    const first = this.#layout.usage;
    // The instant first, so that it is never newer than its CPU times.
    const at = this.cells[first + USAGE_FIELDS.indexOf('at')];
    return { ...byName(USAGE_FIELDS, (_, index) => this.cells[first + index]), at };
  }

  /** Undefined without a memory limit. Only a thread that is recorded has it. */
  get containerMemory(): ContainerMemory | undefined {
    const [used, limit] = this.cells.subarray(this.#layout.containerMemory);
    return limit > 0 ? { used, limit } : undefined;
  }

  get rowsWritten(): number {
    return this.cells[this.#layout.rowsWritten];
  }

  get rowsRead(): number {
    return this.cells[this.#layout.rowsRead];
  }

  set rowsRead(rows: number) {
    this.cells[this.#layout.rowsRead] = rows;
  }

  get phase(): PhaseEvent['phase'] {
    return PHASES[this.cells[this.#layout.phase]];
  }

  get phaseStart(): number {
    return this.cells[this.#layout.phaseStart];
  }

  /** Undefined while the thread waits for work. */
  get stretchStart(): number | undefined {
    const start = this.cells[this.#layout.stretchStart];
    return start < 0 ? undefined : start;
  }

  /** Pending and prepare open an iteration, which is counted when it polls. */
  get iteration(): number {
    const { phase } = this;
    return this.cells[this.#layout.iterations] + (phase === 'pending' || phase === 'prepare' ? 1 : 0);
  }

  /** All since the hooks started. The histograms are views: `subtractCounters` copies them. */
  counters(now: number): Counters {
    const { cells, stretchStart, phase } = this;
    const layout = this.#layout;
    const sinceMark = now - this.phaseStart;
    const busy = stretchStart !== undefined;
    const poolWaitingSince = cells[layout.poolWaitingSince];
    return {
      start: this.startedAt,
      elapsed: now - this.startedAt,
      waitTime: cells[layout.waitTime] + (busy ? 0 : sinceMark),
      iterations: cells[layout.iterations],
      events: cells[layout.events],
      eventsWaiting: cells[layout.eventsWaiting],
      stalls: 0,
      dropped: 0,
      busy: this.#histogram(layout.busy, busy ? [now - stretchStart] : []),
      phases: PHASES.map((each, index) =>
        this.#histogram(
          layout.phases + index * layout.histogramLength,
          busy && each === phase ? [sinceMark] : [],
        ),
      ),
      gc: cells[layout.gcIsMeasured]
        ? byName(GC_KINDS, (_, index) => this.#histogram(layout.gc + index * layout.histogramLength, []))
        : null,
      threadPool: cells[layout.poolSize]
        ? {
            size: cells[layout.poolSize],
            waiting: poolWaitingSince && Math.max(0, now - poolWaitingSince),
            delay: this.#histogram(layout.poolDelay, []),
            dnsDelay: this.#histogram(layout.poolDnsDelay, []),
          }
        : null,
      timers: {
        late: this.#histogram(layout.timersLate, []),
        early: this.#histogram(layout.timersEarly, []),
      },
    };
  }

  /**
   * A copy, for a reader that the loop does not wait for. The start of the phase serves as a sequence
   * number, and the parts must add up to the whole. A copy that is torn by less than the tolerance
   * is kept, since a fast loop never stands still, and the next copy makes up for it.
   */
  copyCounters(now: () => number): Counters {
    for (let attempt = 1; ; attempt++) {
      const { phaseStart, stretchStart, startedAt } = this;
      const time = Math.max(now(), phaseStart);
      const copy = subtractCounters(this.counters(time), emptyCounters(startedAt));
      const parts = sum(copy.phases, (phase) => phase.sum + (phase.open[0] ?? 0)) + copy.waitTime;
      const moved = this.phaseStart !== phaseStart || this.stretchStart !== stretchStart;
      const tear = Math.max(Math.abs(parts - copy.elapsed), moved ? time - (stretchStart ?? phaseStart) : 0);
      if (tear <= TEAR_TOLERANCE_MS || attempt === MOST_COPIES) return copy;
    }
  }

  rowsIn(ring: Float64Array): number {
    return ring.length / this.#layout.rowLength;
  }

  /** The number that the timer recorder gave the callback of a timer's event. */
  callbackOf(ring: Float64Array, serial: number): number {
    const { rowLength, rowKind, timeout } = this.#layout;
    return (ring[((serial * rowLength) % ring.length) + rowKind] - timeout) >> 1;
  }

  /** The event with this serial number, which the ring must still hold. */
  event(ring: Float64Array, serial: number): PhaseEvent | TimerEvent {
    const layout = this.#layout;
    const row = (serial * layout.rowLength) % ring.length;
    const kind = ring[row + layout.rowKind];
    const iteration = ring[row + layout.rowIteration];
    const start = ring[row + layout.rowStart];
    const duration = ring[row + layout.rowDuration];
    const detail = ring[row + layout.rowDetail];
    if (kind >= layout.timeout) {
      return {
        kind: (kind - layout.timeout) % 2 === 0 ? 'timeout' : 'interval',
        delay: detail,
        due: start,
        lateness: duration,
        iteration,
      };
    }
    const phase = PHASES[kind];
    return phase === 'poll' || detail > 0
      ? { phase, iteration, start, duration, wait: detail }
      : { phase, iteration, start, duration };
  }

  #histogram(offset: number, open: number[]): Histogram {
    const { cells } = this;
    const layout = this.#layout;
    const min = cells[offset + layout.min];
    const max = cells[offset + layout.max];
    if (min > max) return open.length === 0 ? EMPTY : { ...EMPTY, open };
    const first = bucketOf(min);
    const counts = cells.subarray(offset + layout.counts + first, offset + layout.counts + bucketOf(max) + 1);
    return { first, counts, sum: cells[offset + layout.sum], min, max, open, carried: EMPTY.carried };
  }
}
