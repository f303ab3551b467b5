// Runs inside the script's process, and writes down each callback as it begins and ends.

import { createHook, executionAsyncResource } from 'node:async_hooks';
import { fstatSync, openSync, writeSync } from 'node:fs';
import { performance } from 'node:perf_hooks';
import { types } from 'node:util';
import { currentIteration, currentPhase, monitor, type Phase } from '../index.js';
import { hrtime } from '../model/clock.js';
import { isMicrotask, type Kind } from '../model/explanation.js';
import { type Probe, runningProbe } from '../monitor/probe.js';
import { watchResources } from '../monitor/resources/watch.js';
import { observeTimers, whyNoTimers } from '../monitor/timers.js';
import { originalFrame } from '../source-maps/source-maps.js';
import {
  type Findings,
  type Mark,
  MICROTASKS_TRACED,
  STARVED_AFTER,
  type Task,
  type TraceLine,
  type TraceSettings,
} from './protocol.js';
import { currentSite } from './sites.js';

const KINDS = new Map<string, Kind>([
  ['Timeout', 'timeout'],
  ['Immediate', 'immediate'],
  ['TickObject', 'nextTick'],
  ['PROMISE', 'promise'],
  ['Microtask', 'microtask'],
]);

// Bound now, because the script may install fake timers.
const now = performance.now.bind(performance);

interface Resource {
  _repeat?: number | null;
  _destroyed?: boolean;
}

interface Running extends Findings {
  task: Task;
  asyncId: number | undefined;
  phase: Phase;
}

/** A run of microtasks too long to trace one by one. They are only counted, at nearly full speed. */
interface Flood {
  count: number;
  start: number;
  end: number;
}

export class Tracer {
  readonly #fd: number;
  readonly #loop = monitor({ timers: false });
  readonly #tasks = new Map<number, Task>();
  readonly #timers = new Map<Task, Resource>();
  #callbacksLeft: number;
  #running: Running | undefined;
  #flood: Flood | undefined;
  #floodHidPromises = false;
  #microtasksInARow = 0;
  #endOfScript: number | undefined;

  constructor({ file, limit }: TraceSettings) {
    this.#fd = openSync(file, 'a');
    this.#callbacksLeft = limit;
  }

  start(): void {
    const noteResources = watchResources((resources) => this.#write({ type: 'resources', resources }));
    this.#write({ type: 'origin', hrtime: hrtime() - now() });
    this.#loop.on('phase', ({ iteration, start, wait }) => {
      if (wait === undefined) return;
      if (this.#flood) this.end();
      this.#write({ type: 'poll', iteration, start, wait });
    });
    // The loop may now sleep until the script is stopped.
    const { native } = runningProbe() as Probe;
    function beforePoll(): void {
      noteResources();
      native.planCensus(beforePoll, 0, 1);
    }
    native.planCensus(beforePoll, 0, 1);
    if (whyNoTimers() === undefined) observeTimers({ now, recordTimer: this.#timerFires.bind(this) });
    createHook({
      init: this.#scheduled.bind(this),
      before: this.#before.bind(this),
      after: this.#after.bind(this),
    }).enable();

    // The first tick of all runs as soon as the main script returns.
    process.nextTick(() => {});
    [this.#endOfScript] = this.#tasks.keys();
    this.begin({ kind: 'script', frame: null, direct: false, scheduled: now() });
  }

  /** Describes a callback that the running code is scheduling. */
  task(kind: Kind, resource?: string, trigger?: Task): Task {
    const site = currentSite();
    // V8 makes a promise at the very start of a module with top-level await, before it runs.
    const isLinking = kind === 'promise' && site?.frame.line === 1 && site.frame.column === 1;
    if (site && !isLinking && this.#running) this.#running.ranScript = true;
    const frame = site?.frame ?? this.#running?.task.frame ?? trigger?.frame ?? null;
    return { kind, resource, frame, direct: site?.direct ?? false, scheduled: now() };
  }

  begin(task: Task, asyncId?: number): void {
    this.end();
    if (!isMicrotask(task)) this.#microtasksInARow = 0;
    const isScripts = task.direct || (task.kind === 'io' && task.frame !== null);
    if (isScripts && this.#callbacksLeft-- === 0) this.#cut('limit');

    // Maps that a compiler left in memory can only be read here. The others can wait.
    const frame = task.frame && process.sourceMapsEnabled ? originalFrame(task.frame) : task.frame;
    const phase = task.kind === 'exit' ? 'exit' : (currentPhase() as Phase);
    const iteration = currentIteration() as number;
    this.#write({ type: 'begin', task: { ...task, frame }, phase, iteration, ...this.#mark() });
    this.#running = { task, asyncId, phase };
  }

  end(error?: string): void {
    if (!this.#running) return;
    const { ranScript, handedOn } = this.#running;
    const flood = this.#flood && { count: this.#flood.count, time: this.#flood.end };
    this.#running = this.#flood = undefined;
    this.#write({ type: 'end', ranScript, handedOn, error, ...this.#mark(), ...flood });
  }

  #scheduled(asyncId: number, type: string, triggerId: number, resource: Resource): void {
    const kind = type === 'Timeout' && resource._repeat ? 'interval' : (KINDS.get(type) ?? 'io');
    if (this.#flood && isMicrotask({ kind })) {
      this.#floodHidPromises = true;
      return;
    }
    const task = this.task(kind, kind === 'io' ? type : undefined, this.#tasks.get(triggerId));
    this.#tasks.set(asyncId, task);
    if (kind === 'io') {
      if (this.#running) this.#running.handedOn = true;
    } else if (task.direct && !isMicrotask(task)) {
      this.#timers.set(task, resource);
    }
  }

  #before(asyncId: number): void {
    if (asyncId === this.#endOfScript) {
      if (this.#running?.task.kind === 'script') this.end();
      return;
    }
    const known = this.#tasks.get(asyncId);
    if (known && isMicrotask(known)) this.#tasks.delete(asyncId);
    if (this.#flood && (!known || isMicrotask(known))) {
      this.#countInFlood(this.#flood, asyncId);
      return;
    }
    // An AsyncResource entered from within a callback is a plain call, and no step.
    const running = this.#running;
    const isInside = this.#flood ? running?.asyncId !== undefined : running?.phase === currentPhase();
    const task = known ?? this.#hiddenPromise();
    if (isInside || !task) return;

    this.begin(task, asyncId);
    if (isMicrotask(task) && task.direct && ++this.#microtasksInARow > MICROTASKS_TRACED)
      this.#flood = { count: 1, start: now(), end: now() };
  }

  #after(asyncId: number): void {
    if (this.#running?.asyncId !== asyncId) return;
    if (this.#flood) {
      this.#running.asyncId = undefined;
      this.#flood.end = now();
    } else {
      this.end();
    }
  }

  #countInFlood(flood: Flood, asyncId: number): void {
    if (flood.end - flood.start >= STARVED_AFTER) this.#cut('starvation');
    flood.count++;
    (this.#running as Running).asyncId = asyncId;
  }

  /** One that was made during a flood, and settled after it. */
  #hiddenPromise(): Task | undefined {
    if (!this.#floodHidPromises || !types.isPromise(executionAsyncResource())) return undefined;
    return { kind: 'promise', frame: null, direct: true, scheduled: now() };
  }

  #timerFires(armedAt: number, delay: number): number {
    this.#write({ type: 'timer', delay, due: armedAt + delay });
    return now();
  }

  #cut(reason: 'limit' | 'starvation'): void {
    this.end();
    this.#loop.stop();
    const waiting = [...this.#timers]
      .filter(([, timer]) => !timer._destroyed)
      .map(([task]) => ({ ...task, frame: task.frame && originalFrame(task.frame) }));
    this.#write({ type: 'cut', reason, waiting });
    // process.exit() would run exit handlers that the script had not come to.
    process.kill(process.pid, 'SIGKILL');
  }

  #mark(): Mark {
    return { printed: fstatSync(1).size, time: now() };
  }

  #write(line: TraceLine): void {
    writeSync(this.#fd, `${JSON.stringify(line)}\n`);
  }
}
