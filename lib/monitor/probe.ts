// The one set of hooks that all the monitors of a thread share.
import { performance } from 'node:perf_hooks';
import type { Counters } from '../model/counters.js';
import { PHASES, type Phase } from '../model/phases.js';
import type { Stall } from '../model/stall.js';
import { binding } from './addon.js';
import type { NativeProbe, RawStretch } from './binding.js';
import { Delivery, type Subscriber } from './delivery.js';
import { onLoopExit } from './process-exit.js';
import { SharedMemory } from './shared-memory.js';
import type { StallSource } from './source.js';
import { startingPhase } from './starting-phase.js';
import { TimerRecorder } from './timer-recorder.js';
import { observeTimers } from './timers.js';

const RING_ROWS = 16_384;

/** Memory that another process reads too. With a ring, every event is written, listener or not. */
export interface Storage {
  cells: Float64Array;
  ring: Float64Array | null;
}

let native: NativeProbe | undefined;
let origin = 0;
let running: Probe | undefined;

function createNative(): NativeProbe {
  const created = binding().createProbe();
  const readings = [0, 1, 2, 3].map(() => {
    const before = created.now();
    const reference = performance.now();
    const after = created.now();
    return { uncertainty: after - before, origin: (before + after) / 2 - reference };
  });
  origin = readings.reduce((best, each) => (each.uncertainty < best.uncertainty ? each : best)).origin;
  created.setOrigin(origin);
  return created;
}

export class Probe {
  readonly memory: SharedMemory;
  readonly #native: NativeProbe;
  readonly #recordingRing: Float64Array | null;
  readonly #stopWatchingExit: () => void;
  readonly #delivery = new Delivery();
  #ring: Float64Array | null = null;
  #deliversEvents = false;
  #stopObservingTimers: (() => void) | undefined;
  #stalls: StallSource | undefined;

  /** The running probe, started if need be. `storage` counts only then. */
  static acquire(storage?: Storage): Probe {
    native ??= createNative();
    running ??= new Probe(native, storage);
    return running;
  }

  private constructor(native: NativeProbe, storage: Storage | undefined) {
    this.#native = native;
    this.memory = new SharedMemory(binding().layout, storage?.cells);
    this.#recordingRing = storage?.ring ?? null;
    this.#stopWatchingExit = onLoopExit(() => this.#markExit());
    native.start(this.memory.cells, PHASES.indexOf(startingPhase()), (hasStall) =>
      this.#deliver(hasStall ? native.takeStall() : undefined),
    );
  }

  /** The `uv_hrtime` of this thread's `performance.now()` zero, in milliseconds. */
  get origin(): number {
    return origin;
  }

  get hasSubscribers(): boolean {
    return this.#delivery.subscribers.length > 0;
  }

  counters(): Counters {
    return this.memory.counters(this.#native.sync());
  }

  subscribe(subscriber: Subscriber): void {
    this.#delivery.subscribers = [...this.#delivery.subscribers, subscriber];
    try {
      this.reconfigure();
    } catch (error) {
      this.#unsubscribe(subscriber);
      throw error;
    }
  }

  /**
   * Hands a subscriber what is still in progress and lets it go, without disturbing the others.
   * `finish` gets the counters as of the call, once that subscriber's counts are complete.
   */
  leave(subscriber: Subscriber, finish: (counters: Counters) => void): void {
    const now = this.#native.sync();
    const { phase, iteration, phaseStart, stretchStart = now } = this.memory;
    const stalled = now - stretchStart >= subscriber.settings.stallThreshold;
    const stretch = stalled ? this.#native.describeStretch(now) : undefined;
    finish(this.memory.counters(now));
    // From inside a listener, stopping means that no more events are wanted.
    if (this.#delivery.underWay) {
      this.#unsubscribe(subscriber);
      return;
    }
    this.#delivery.run(() => {
      this.#drainEvents();
      const last = { phase, iteration, start: phaseStart, duration: now - phaseStart };
      this.#delivery.sendEvent(subscriber, phase === 'poll' ? { ...last, wait: 0 } : last, Infinity);
      if (stretch) this.#report(stretch, [subscriber]);
      this.#unsubscribe(subscriber);
    });
  }

  /** Runs exactly what the subscribers' options and listeners need, and nothing else. */
  reconfigure(): void {
    const subscribers = this.#delivery.subscribers;
    const settings = subscribers.map((each) => each.settings);
    const anyListensTo = (name: 'phase' | 'timer'): boolean =>
      subscribers.some((each) => each.listensTo(name));
    const stallListeners = subscribers.filter((each) => each.listensTo('stall')).map((each) => each.settings);

    if (settings.some((each) => each.timers)) {
      this.#stopObservingTimers ??= observeTimers(
        new TimerRecorder(this.#native, binding().layout, this.memory.cells),
      );
    } else {
      this.#stopObservingTimers?.();
      this.#stopObservingTimers = undefined;
    }

    const deliverRows = anyListensTo('phase') || anyListensTo('timer');
    if (deliverRows && !this.#deliversEvents) this.memory.rowsRead = this.memory.rowsWritten;
    this.#deliversEvents = deliverRows;
    this.#ring =
      this.#recordingRing ??
      (deliverRows ? (this.#ring ?? new Float64Array(RING_ROWS * binding().layout.rowLength)) : null);

    if (stallListeners.length > 0 || settings.some((each) => each.hang)) {
      this.#stalls ??= new (require('./source.js') as typeof import('./source.js')).StallSource(
        this.#native,
        origin,
      );
    }
    this.#native.configure({
      stallThreshold: Math.min(...settings.map((each) => each.stallThreshold)),
      deliverRows,
      ring: this.#ring,
      phaseRows: this.#recordingRing !== null || anyListensTo('phase'),
      timerRows: this.#recordingRing !== null || anyListensTo('timer'),
      ...(this.#stalls?.configure(settings, stallListeners) ?? {
        watchdog: null,
        profiling: false,
        deliverEvery: Infinity,
      }),
    });
  }

  #unsubscribe(subscriber: Subscriber): void {
    this.#delivery.subscribers = this.#delivery.subscribers.filter((each) => each !== subscriber);
    if (running !== this) return;
    this.reconfigure();
    if (this.hasSubscribers) return;
    running = undefined;
    this.#stopWatchingExit();
    this.#native.stop();
  }

  #markExit(): void {
    this.#native.enterExit();
    const stretch = this.#native.takeStall();
    try {
      this.#deliver(stretch);
    } finally {
      // As in the loop, the time that a stall's listeners take is never a stall itself.
      if (stretch && running === this) {
        this.#native.enterExit();
        this.#native.takeStall();
      }
    }
  }

  #deliver(stretch: RawStretch | undefined): void {
    this.#delivery.run(() => {
      this.#drainEvents();
      if (stretch) this.#report(stretch, this.#delivery.subscribers);
      this.#stalls?.tidy(this.memory.stretchStart);
    });
  }

  #report(stretch: RawStretch, subscribers: readonly Subscriber[]): void {
    let stall: Stall | undefined;
    const describe = (): Stall => {
      stall ??= (this.#stalls as StallSource).describe(stretch);
      return stall;
    };
    for (const subscriber of subscribers) this.#delivery.sendStretch(subscriber, stretch, describe);
  }

  #drainEvents(): void {
    if (this.#ring && this.#deliversEvents) this.#delivery.sendUnread(this.memory, this.#ring);
  }
}

/** The phase that the calling code runs in, while a monitor runs on this thread. */
export function currentPhase(): Phase | undefined {
  return running?.memory.phase;
}

/** Counts from 0 when the thread's first monitor starts. Undefined while none runs. */
export function currentIteration(): number | undefined {
  return running?.memory.iteration;
}
