// Hands events and stalls to monitors, whose listeners may throw, or start and stop monitors.

import type { PhaseEvent, TimerEvent } from '../model/events.js';
import type { Stall } from '../model/stall.js';
import type { RawStretch } from './binding.js';
import type { Settings } from './options.js';
import type { SharedMemory } from './shared-memory.js';

export interface Subscriber {
  readonly settings: Settings;
  listensTo(name: 'phase' | 'timer' | 'stall'): boolean;
  onEvent(event: PhaseEvent | TimerEvent, serial: number): void;
  onOverflow(firstKept: number, lost: number): void;
  onStretch(stretch: RawStretch, describe: () => Stall): void;
}

export class Delivery {
  /** Replaced and never changed, so that a listener cannot upset a walk over it. */
  subscribers: readonly Subscriber[] = [];
  #underWay = false;
  #errors: unknown[] = [];

  get underWay(): boolean {
    return this.#underWay;
  }

  /** A listener that throws costs no other event its delivery, and every error still surfaces. */
  run(send: () => void): void {
    const wasUnderWay = this.#underWay;
    this.#underWay = true;
    try {
      send();
    } finally {
      this.#underWay = wasUnderWay;
    }
    if (this.#errors.length === 0) return;
    const [first, ...others] = this.#errors.splice(0);
    for (const error of others) {
      process.nextTick(() => {
        throw error;
      });
    }
    throw first;
  }

  sendUnread(memory: SharedMemory, ring: Float64Array): void {
    const end = memory.rowsWritten;
    const firstKept = end - memory.rowsIn(ring);
    if (memory.rowsRead < firstKept) {
      for (const each of this.subscribers) each.onOverflow(firstKept, firstKept - memory.rowsRead);
      memory.rowsRead = firstKept;
    }
    while (memory.rowsRead < end) {
      const serial = memory.rowsRead++;
      for (const each of this.subscribers) this.sendEvent(each, memory.event(ring, serial), serial);
    }
  }

  sendEvent(subscriber: Subscriber, event: PhaseEvent | TimerEvent, serial: number): void {
    try {
      subscriber.onEvent(event, serial);
    } catch (error) {
      this.#errors.push(error);
    }
  }

  sendStretch(subscriber: Subscriber, stretch: RawStretch, describe: () => Stall): void {
    try {
      subscriber.onStretch(stretch, describe);
    } catch (error) {
      this.#errors.push(error);
    }
  }
}
