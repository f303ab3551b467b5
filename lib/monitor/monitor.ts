import { EventEmitter } from 'node:events';
import { type Counters, emptyCounters, subtractCounters } from '../model/counters.js';
import { invalidArgument } from '../model/errors.js';
import type { NamedTimerEvent, PhaseEvent } from '../model/events.js';
import { finish } from '../model/histogram.js';
import type { RawStall } from '../model/record.js';
import type { Resource } from '../model/resources.js';
import { Snapshot } from '../model/snapshot.js';
import type { RequestContext, Stall } from '../model/stall.js';
import type { Subscriber } from './delivery.js';
import { type MonitorOptions, readOptions, type Settings } from './options.js';
import { Probe, resources, runExpected } from './probe.js';
import { whyNoTimers } from './timers.js';

export interface MonitorEvents<Context = unknown> {
  phase: [event: PhaseEvent];
  timer: [event: NamedTimerEvent];
  stall: [stall: Stall<Context>];
}

/** @internal The event before a monitor stops. */
export const kStopping = Symbol.for('loopscope.stopping');
const kListenersChanged = Symbol('listenersChanged');

export class Monitor<Context = unknown> extends EventEmitter<MonitorEvents<Context>> {
  readonly stallThreshold: number;
  readonly #subscriber: Subscriber;
  readonly #start: number;
  /** Null for the thread's first monitor, whose start then runs no arithmetic of snapshots. */
  readonly #baseline: Counters | null;
  /** Null once stopped. */
  #probe: Probe | null;
  #final: Counters | undefined;
  /** The serial number of the first event that is this monitor's. */
  #firstEvent = Infinity;
  #stalls = 0;
  #dropped = 0;

  /** @internal */
  constructor(probe: Probe, wanted: Settings) {
    super();
    const settings = { ...wanted, timers: wanted.timers && whyNoTimers() === undefined };
    const { startedAt } = probe.memory;
    this.#baseline = probe.hasSubscribers
      ? subtractCounters(probe.counters(), emptyCounters(startedAt))
      : null;
    this.#start = startedAt + (this.#baseline?.elapsed ?? 0);
    this.stallThreshold = settings.stallThreshold;
    this.#probe = probe;
    this.#subscriber = {
      settings,
      listensTo: (name) => this.listenerCount(name) > 0,
      wantsEvent: (event, serial) => serial >= this.#firstEvent && (settings.timers || 'phase' in event),
      onOverflow: (firstKept, lost) => {
        this.#dropped += Math.max(0, Math.min(lost, firstKept - this.#firstEvent));
      },
      countStall: (raw) => this.#countStall(raw),
      emit: (name, value) => void (this as EventEmitter).emit(name, value),
    };
    probe.subscribe(this.#subscriber);
  }

  /** All since `monitor()`. Reading resets nothing; use `since` for a window. */
  snapshot(): Snapshot {
    const counters = this.#probe
      ? this.#sinceStart(this.#probe.counters())
      : { ...(this.#final as Counters) };
    counters.stalls = this.#stalls;
    counters.dropped = this.#dropped;
    return new Snapshot(counters);
  }

  /** What keeps this thread's loop alive or turning now, in groups. It also works after `stop()`. */
  resources(): Resource[] {
    return resources().currentResources();
  }

  /** Runs `fn` and returns its result. A stall that it causes is `expected`, for every monitor of the thread. */
  expect<Result>(fn: () => Result): Result {
    if (typeof fn !== 'function') throw invalidArgument('fn', 'a function', fn);
    return runExpected(fn);
  }

  /** Ends the stretch in progress and delivers the last events. `snapshot()` still works. */
  stop(): void {
    (this as EventEmitter).emit(kStopping);
    this.#probe?.leave(this.#subscriber, (counters) => {
      this.#probe = null;
      this.#final = this.#sinceStart({ ...counters, busy: finish(counters.busy) });
    });
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  /** @internal */
  [kListenersChanged](): void {
    if (this.#probe === null) return;
    const wantsEvents = this.listenerCount('phase') + this.listenerCount('timer') > 0;
    this.#firstEvent = wantsEvents ? Math.min(this.#firstEvent, this.#probe.memory.rowsWritten) : Infinity;
    this.#probe.reconfigure();
  }

  #sinceStart(counters: Counters): Counters {
    const own = subtractCounters(counters, this.#baseline ?? emptyCounters(this.#start));
    if (!this.#subscriber.settings.timers) own.timers = null;
    return own;
  }

  #countStall({ start, duration }: RawStall): boolean {
    const beforeStart = Math.max(0, this.#start - start);
    const counts = duration - beforeStart >= this.stallThreshold;
    if (counts) this.#stalls++;
    return counts;
  }
}

// 'newListener' would not do: it comes too early, and removeAllListeners() removes it.
for (const method of [
  'on',
  'addListener',
  'prependListener',
  'off',
  'removeListener',
  'removeAllListeners',
] as const) {
  Object.defineProperty(Monitor.prototype, method, {
    configurable: true,
    writable: true,
    value(this: Monitor, ...args: unknown[]): Monitor {
      Reflect.apply(EventEmitter.prototype[method], this, args);
      this[kListenersChanged]();
      return this;
    },
  });
}

/** Starts measuring this thread's event loop. It never keeps the process alive. */
export function monitor<Context = RequestContext>(options?: MonitorOptions<Context>): Monitor<Context> {
  const settings = readOptions(options);
  return new Monitor(Probe.shared(), settings);
}
