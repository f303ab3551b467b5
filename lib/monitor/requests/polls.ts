// Reads when the loop polled. native/hooks/arrivals.h writes it.
import { overlapOf, type Span } from '../../model/span.js';
import { binding } from '../addon.js';
import type { Layout, NativeProbe } from '../binding.js';
import { type Probe, runningProbe } from '../probe.js';

/** Half of a shorter gap between two polls is as near the truth as the kernel's ticks are. As in native/layout.h. */
export const LONG_GAP_MS = 8;

export class Polls {
  readonly probe: Probe;
  readonly native: NativeProbe;
  readonly #cells: Float64Array;
  readonly #layout: Layout = binding().layout;

  constructor(probe: Probe) {
    this.probe = probe;
    this.native = probe.native;
    this.#cells = probe.memory.cells;
  }

  /** The hooks' own clock, which is cheaper than `performance.now()` and which no test replaces. */
  now(): number {
    this.native.noteTimer();
    return this.#cells[this.#layout.clockReading];
  }

  /** What the present poll found reached the kernel between these two instants. */
  get earliest(): number {
    return Math.max(this.#cells[this.#layout.previousPoll], this.#cells[this.#layout.wokeAt]);
  }

  get latest(): number {
    return Math.max(this.#cells[this.#layout.latestPoll], this.#cells[this.#layout.wokeAt]);
  }

  /** Where V8 does not announce calls, nothing has told the addon yet that poll has stopped waiting. */
  refresh(): void {
    if (this.#cells[this.#layout.stretchStart] < 0) this.native.sync();
  }

  /** From now on, the addon looks at the sockets after a long gap, and a stall's log line waits for its victims. */
  noteServer(): void {
    this.#cells[this.#layout.hasServer] = 1;
  }

  /** Whether `gapsSince` would find any. */
  hasGapSince(from: number, present: number): boolean {
    const { longGaps, gaps, gapsKept } = this.#layout;
    const newest = gaps + 2 * ((this.#cells[longGaps] + gapsKept - 1) % gapsKept);
    return present - this.latest >= LONG_GAP_MS || this.#cells[newest + 1] > from;
  }

  /** The long gaps between polls that ended after `from`, newest first. One that lasts until `present` is among them. */
  gapsSince(from: number, present: number): Span[] {
    const [cells, { longGaps, gaps, gapsKept }] = [this.#cells, this.#layout];
    const found =
      present - this.latest < LONG_GAP_MS ? [] : [{ start: this.latest, duration: present - this.latest }];
    for (let serial = cells[longGaps] - 1; serial >= Math.max(0, cells[longGaps] - gapsKept); serial--) {
      const at = gaps + 2 * (serial % gapsKept);
      if (cells[at + 1] <= from) break;
      found.push({ start: cells[at], duration: cells[at + 1] - cells[at] });
    }
    return found;
  }

  /** How much of the time from `from` to `to` was in gaps of at least `shortest`. */
  timeInGaps(from: number, to: number, shortest = 0): number {
    if (!this.hasGapSince(from, to)) return 0;
    let time = 0;
    for (const gap of this.gapsSince(from, to))
      if (gap.duration >= shortest) time += overlapOf(gap, from, to);
    return time;
  }
}

let polls: Polls | undefined;

/** Undefined while no monitor runs on this thread. */
export function currentPolls(): Polls | undefined {
  const probe = runningProbe();
  if (probe !== polls?.probe) polls = probe && new Polls(probe);
  polls?.refresh();
  return polls;
}

/** Negative where there is none, as on Windows or for a stream that is no socket. */
export function descriptorOf(socketOrServer: unknown): number {
  return (socketOrServer as { _handle?: { fd?: number } } | undefined)?._handle?.fd ?? -1;
}
