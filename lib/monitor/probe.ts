// The one set of hooks that all the monitors of a thread share.
import process from 'node:process';
import type { Counters } from '../model/counters.js';
import type { TimerEvent } from '../model/events.js';
import { PHASES, type Phase } from '../model/phases.js';
import type { RawStall } from '../model/record.js';
import type { RequestContext, Stall } from '../model/stall.js';
import { binding } from './addon.js';
import type { NativeProbe, NativeStall } from './binding.js';
import { type ContextSource, Contexts } from './contexts.js';
import { Delivery, type Subscriber, throwLater } from './delivery.js';
import { onLoopExit } from './process-exit.js';
import { RecentStalls } from './recent-stalls.js';
import type { RequestSource } from './requests/requests.js';
import { SharedMemory } from './shared-memory.js';
import { type StallMaker, stallMaker } from './stalls.js';
import { startingPhase } from './starting-phase.js';
import { currentThreadId } from './thread-id.js';
import { measureOrigin } from './timeline.js';
import { type TimerHooks, timerRecorder } from './timer-recorder.js';
import { observeTimers } from './timers.js';
import { watchdogFor, watchesStalls } from './watchdog-settings.js';
import { onWaitForWork } from './worker-wait.js';
import { noteWorkers } from './workers.js';

const RING_ROWS = 16_384;
const WITHOUT_MAPS = -1;
const EXIT = PHASES.indexOf('exit');
const readsMemory = process.env.LOOPSCOPE_STACKS !== 'interrupts';
// Taken now, before the program's tests can replace them.
const { parse, stringify } = JSON;

/** Loaded only when needed, because most programs with a monitor of their own never follow requests. */
export const requests = (): typeof import('./requests/requests.js') => require('./requests/requests.js');

export const resources = (): typeof import('./resources/resources.js') => require('./resources/resources.js');

const named = (event: TimerEvent, callback: number): TimerEvent => resources().withCallback(event, callback);

/** Memory that a collector reads too. With a ring, every event is written, listener or not. */
export interface Storage {
  cells: Float64Array;
  ring: Float64Array | null;
}

/** Oldest first. There is a second only for a stream that began after another monitor. */
const running: Probe[] = [];
const spareNatives: NativeProbe[] = [];

let origin: number | undefined;
let hasLabels = false;

function createNative(): NativeProbe {
  const native = binding().createProbe();
  origin ??= measureOrigin(native);
  native.setOrigin(origin);
  noteWorkers();
  return native;
}

export class Probe {
  readonly memory: SharedMemory;
  readonly native: NativeProbe;
  readonly recentStalls = new RecentStalls();
  readonly timerHooks: TimerHooks = { numberOf: undefined, onLate: undefined };
  readonly #recordingRing: Float64Array | null;
  readonly #delivery = new Delivery();
  readonly #undo: (() => void)[];
  /** Made for the first source, since its code is compiled then. */
  #contexts: Contexts | undefined;
  #ring: Float64Array | null = null;
  #isRunning = true;
  #deliversEvents = false;
  #stallThreshold = Infinity;
  #stopObservingTimers: (() => void) | undefined;
  #labels: RequestSource | undefined;

  static shared(): Probe {
    return running[0] ?? new Probe();
  }

  /** `isPreloaded` says that the program's own code has not run yet. */
  constructor(storage?: Storage, isPreloaded = storage !== undefined) {
    this.native = spareNatives.pop() ?? createNative();
    this.memory = new SharedMemory(binding().layout, storage?.cells);
    this.#recordingRing = storage?.ring ?? null;
    this.#undo = [
      onLoopExit({ before: () => this.#endStretch(EXIT), after: () => this.#exited() }, isPreloaded),
    ];
    if (currentThreadId() !== 0) {
      const isInTimer = (): boolean => this.memory.phase === 'timers';
      this.#undo.push(onWaitForWork((wait) => this.#parked(wait), isInTimer));
    }
    this.native.start(this.memory.cells, PHASES.indexOf(startingPhase()), () => this.#deliver());
    running.push(this);
  }

  /** The `uv_hrtime` of this thread's `performance.now()` zero, in milliseconds. */
  get origin(): number {
    return origin as number;
  }

  /** The lowest of its monitors'. */
  get stallThreshold(): number {
    return this.#stallThreshold;
  }

  get hasSubscribers(): boolean {
    return this.#delivery.subscribers.length > 0;
  }

  counters(): Counters {
    return this.memory.counters(this.native.sync());
  }

  /** The stretch in progress, if it is a stall already. */
  stallSoFar(): Stall<RequestContext> | undefined {
    const now = this.native.sync();
    if (now - (this.memory.stretchStart ?? now) < this.#stallThreshold) return undefined;
    this.#collectContexts();
    const { facts, handle } = this.native.describeStretch(now);
    return this.#withRequests(this.#makerOf(parse(facts), handle))();
  }

  subscribe(subscriber: Subscriber): void {
    this.#delivery.subscribers = [...this.#delivery.subscribers, subscriber];
    this.reconfigure();
  }

  /**
   * Hands a subscriber what is still in progress and lets it go, without disturbing the others.
   * `finish` gets the counters as of the call, once that subscriber's counts are complete.
   */
  leave(subscriber: Subscriber, finish: (counters: Counters) => void): void {
    const now = this.native.sync();
    const { phase, iteration, phaseStart, stretchStart = now } = this.memory;
    const stalled = now - stretchStart >= subscriber.settings.stallThreshold;
    const stall = stalled ? this.native.describeStretch(now) : undefined;
    finish(this.memory.counters(now));
    // From inside a listener, stopping means that no more events are wanted.
    if (this.#delivery.underWay) {
      this.#unsubscribe(subscriber);
      return;
    }
    this.#delivery.run(() => {
      this.#sendWaiting();
      const last = { phase, iteration, start: phaseStart, duration: now - phaseStart };
      this.#delivery.sendEvent(subscriber, phase === 'poll' ? { ...last, wait: 0 } : last, Infinity);
      if (stall) this.#report(stall, [subscriber]);
      this.#unsubscribe(subscriber);
    });
  }

  /** Runs exactly what the subscribers' options and listeners need, and nothing else. */
  reconfigure(): void {
    const { subscribers } = this.#delivery;
    const anyListensTo = (name: 'phase' | 'timer'): boolean =>
      subscribers.some((each) => each.listensTo(name));

    if (subscribers.some(({ settings }) => settings.timers)) {
      this.#stopObservingTimers ??= observeTimers(
        timerRecorder(this.native, binding().layout, this.memory.cells, this.timerHooks),
      );
    } else {
      this.#stopObservingTimers?.();
      this.#stopObservingTimers = undefined;
    }

    this.timerHooks.numberOf = anyListensTo('timer') ? resources().numberOfCallback : undefined;

    if (hasLabels) this.#nameLabels();
    const deliverRows = anyListensTo('phase') || anyListensTo('timer');
    if (deliverRows && !this.#deliversEvents) this.memory.rowsRead = this.memory.rowsWritten;
    this.#deliversEvents = deliverRows;
    this.#ring =
      this.#recordingRing ??
      (deliverRows ? (this.#ring ?? new Float64Array(RING_ROWS * binding().layout.rowLength)) : null);
    this.#stallThreshold = Math.min(...subscribers.map(({ settings }) => settings.stallThreshold));

    this.native.configure({
      stallThreshold: this.#stallThreshold,
      deliverRows,
      ring: this.#ring,
      phaseRows: this.#recordingRing !== null || anyListensTo('phase'),
      timerRows: this.#recordingRing !== null || anyListensTo('timer'),
      readsMemory,
      watchdog: watchdogFor(subscribers),
    });
    // A source that is still awaited has no storage.
    const sources = subscribers
      .filter(watchesStalls)
      .flatMap(({ settings: { context } }) => (context?.storage ? context : []));
    if (sources.length > 0) this.#contexts ??= new Contexts(this.native, this.memory);
    this.#contexts?.track(sources);
  }

  /** Once the program has used `label`, a monitor without a context of its own gets the labels. */
  #nameLabels(): void {
    for (const { settings } of this.#delivery.subscribers.filter(watchesStalls)) {
      if (settings.context !== undefined || settings.stream) continue;
      this.#labels ??= requests().requestContext('budget');
      settings.context = this.#labels as ContextSource;
    }
  }

  #unsubscribe(subscriber: Subscriber): void {
    if (subscriber.settings.stream) this.native.closeStream();
    this.#delivery.subscribers = this.#delivery.subscribers.filter((each) => each !== subscriber);
    if (!this.#isRunning) return;
    this.reconfigure();
    if (this.hasSubscribers) return;
    this.#isRunning = false;
    running.splice(running.indexOf(this), 1);
    for (const undo of this.#undo) undo();
    this.#labels?.release();
    this.native.stop();
    spareNatives.push(this.native);
  }

  /** For where the loop will not poll. As in the loop, the time that listeners take is no stall. */
  #endStretch(nextPhase: number): void {
    this.native.endStretch(nextPhase, true);
    let hadStall = true;
    try {
      hadStall = this.#deliver();
    } finally {
      if (hadStall && this.#isRunning) this.native.endStretch(nextPhase, false);
    }
  }

  #exited(): void {
    try {
      this.#endStretch(EXIT);
    } finally {
      if (this.#isRunning) this.native.noteExit();
      // The program may have deleted the array iterator.
      const { subscribers } = this.#delivery;
      for (let index = 0; index < subscribers.length; index++) subscribers[index].settings.stream?.onExit?.();
    }
  }

  #parked<Result>(wait: () => Result): Result {
    try {
      if (!this.#delivery.underWay) this.#endStretch(this.memory.cells[binding().layout.phase]);
    } catch (error) {
      throwLater(error);
    }
    if (!this.#isRunning) return wait();
    this.native.park();
    try {
      return wait();
    } finally {
      this.native.unpark();
    }
  }

  /** Returns whether there was a stall. */
  #deliver(): boolean {
    let hadStall = true;
    this.#delivery.run(() => {
      try {
        hadStall = this.#sendWaiting();
        // Events come just before the stall that they belong to, which still needs its contexts.
        const { phaseStart, stretchStart = phaseStart } = this.memory;
        if (phaseStart - stretchStart < this.#stallThreshold) this.#contexts?.forget();
      } catch {
        // The program has broken a built-in that we use. A stall that is taken is still recorded.
        while (this.native.takeStall());
      }
    });
    return hadStall;
  }

  #sendWaiting(): boolean {
    const waiting: NativeStall[] = [];
    this.#collectContexts();
    for (let stall = this.native.takeStall(); stall; stall = this.native.takeStall()) waiting.push(stall);
    if (this.#ring && this.#deliversEvents) this.#delivery.sendUnread(this.memory, this.#ring, named);
    for (const stall of waiting) this.#report(stall, this.#delivery.subscribers);
    return waiting.length > 0;
  }

  #collectContexts(): void {
    this.#contexts?.collect((source, { first, last, store }) => {
      const isStreamed = this.#delivery.subscribers.some(
        ({ settings }) => settings.stream && settings.context === source,
      );
      if (isStreamed) this.native.label(first, last, stringify(store ?? null));
    });
  }

  #report({ facts, handle }: NativeStall, subscribers: readonly Subscriber[]): void {
    const raw: RawStall = parse(facts);
    const make = this.#makerOf(raw, handle);
    if (subscribers === this.#delivery.subscribers) {
      this.recentStalls.add(raw, this.#withRequests(make));
      this.#contexts?.noteStall(raw, this.#stallThreshold, () =>
        parse(this.native.samplesOf(handle, WITHOUT_MAPS)),
      );
    }
    for (const subscriber of subscribers) {
      const { stallThreshold, context } = subscriber.settings;
      this.#delivery.sendStall(subscriber, raw, () =>
        make(stallThreshold, context && (this.#contexts?.notesOf(context) ?? [])),
      );
    }
  }

  #makerOf(raw: RawStall, handle: NativeStall['handle']): StallMaker {
    return stallMaker(raw, (mapsForgotten) => this.native.samplesOf(handle, mapsForgotten));
  }

  /** The stores of a monitor's own `context` are not kept. */
  #withRequests(make: StallMaker): () => Stall<RequestContext> {
    const source = this.#delivery.subscribers.find(({ settings }) => settings.context?.clues)?.settings
      .context;
    const notes = source && this.#contexts?.notesOf(source);
    const threshold = this.#stallThreshold;
    return () => make(threshold, notes) as Stall<RequestContext>;
  }
}

/** Runs `fn`, and tells every monitor of the thread that its time is expected. */
export function runExpected<Result>(fn: () => Result): Result {
  const natives = running.map(({ native }) => native);
  for (const native of natives) native.beginExpected();
  try {
    return fn();
  } finally {
    for (const native of natives) native.endExpected();
  }
}

export function reconfigureProbes(): void {
  for (const probe of running) probe.reconfigure();
}

export function watchLabels(): void {
  if (hasLabels) return;
  hasLabels = true;
  reconfigureProbes();
}

export const runningProbe = (): Probe | undefined => running[0];

/** The phase that the calling code runs in, while a monitor runs on this thread. */
export function currentPhase(): Phase | undefined {
  return running[0]?.memory.phase;
}

/** Counts from 0 when the thread's first monitor starts. Undefined while none runs. */
export function currentIteration(): number | undefined {
  return running[0]?.memory.iteration;
}
