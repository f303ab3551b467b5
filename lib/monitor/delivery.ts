// Hands events and stalls to monitors, whose listeners may throw, or start and stop monitors.

import process from 'node:process';
import type { PhaseEvent, TimerEvent } from '../model/events.js';
import type { RawStall } from '../model/record.js';
import type { Stall } from '../model/stall.js';

import type { Settings } from './options.js';
import type { SharedMemory } from './shared-memory.js';

export interface Subscriber {
  readonly settings: Settings;
  listensTo(name: 'phase' | 'timer' | 'stall'): boolean;
  onEvent(event: PhaseEvent | TimerEvent, serial: number): void;
  onOverflow(firstKept: number, lost: number): void;
  onStall(raw: RawStall, analyse: () => Stall): void;
}

const { nextTick } = process;

/** Makes a listener's error an uncaught exception. */
export function throwLater(error: unknown): void {
  nextTick(() => {
    throw error;
  });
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
    for (const error of others) throwLater(error);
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

  sendStall(subscriber: Subscriber, raw: RawStall, analyse: () => Stall): void {
    try {
      subscriber.onStall(raw, analyse);
    } catch (error) {
      this.#errors.push(error);
    }
  }
}
