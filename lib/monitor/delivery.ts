// Hands events and stalls to monitors, whose listeners may throw, or start and stop monitors.

import process from 'node:process';
import type { PhaseEvent, TimerEvent } from '../model/events.js';
import type { RawStall } from '../model/record.js';
import type { Stall } from '../model/stall.js';

import type { Settings } from './options.js';
import type { SharedMemory } from './shared-memory.js';

type EventName = 'phase' | 'timer' | 'stall';

export interface Subscriber {
  readonly settings: Settings;
  listensTo(name: EventName): boolean;
  wantsEvent(event: PhaseEvent | TimerEvent, serial: number): boolean;
  onOverflow(firstKept: number, lost: number): void;
  /** Returns whether the stall is one by this subscriber's threshold. */
  countStall(raw: RawStall): boolean;
  /** Calls the program's listeners. */
  emit(name: EventName, value: PhaseEvent | TimerEvent | Stall): void;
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
    const errors = this.#errors;
    this.#errors = [];
    for (let index = 1; index < errors.length; index++) throwLater(errors[index]);
    throw errors[0];
  }

  /** `named` adds to a timer's event what is known of the callback with that number. */
  sendUnread(
    memory: SharedMemory,
    ring: Float64Array,
    named: (event: TimerEvent, callback: number) => TimerEvent,
  ): void {
    const end = memory.rowsWritten;
    const firstKept = end - memory.rowsIn(ring);
    if (memory.rowsRead < firstKept) {
      for (const each of this.subscribers) each.onOverflow(firstKept, firstKept - memory.rowsRead);
      memory.rowsRead = firstKept;
    }
    while (memory.rowsRead < end) {
      const serial = memory.rowsRead++;
      const { subscribers } = this;
      const plain = memory.event(ring, serial);
      const isNamed = 'kind' in plain && subscribers.some((each) => each.listensTo('timer'));
      const event = isNamed ? named(plain, memory.callbackOf(ring, serial)) : plain;
      // A listener may change what it is given.
      for (const each of subscribers)
        this.sendEvent(each, each === subscribers.at(-1) ? event : { ...event }, serial);
    }
  }

  sendEvent(subscriber: Subscriber, event: PhaseEvent | TimerEvent, serial: number): void {
    if (subscriber.wantsEvent(event, serial))
      this.#emit(subscriber, 'phase' in event ? 'phase' : 'timer', event);
  }

  sendStall(subscriber: Subscriber, raw: RawStall, analyse: () => Stall): void {
    if (
      subscriber.countStall(raw) &&
      subscriber.listensTo('stall') &&
      subscriber.settings.wantsStall?.() !== false
    )
      this.#emit(subscriber, 'stall', analyse());
  }

  #emit(subscriber: Subscriber, name: EventName, value: PhaseEvent | TimerEvent | Stall): void {
    try {
      subscriber.emit(name, value);
    } catch (error) {
      this.#errors[this.#errors.length] = error;
    }
  }
}
