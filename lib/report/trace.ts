// trace.json, in Chrome's trace event format. Its times are microseconds from the start of the run.

import { subjectOf } from '../analysis/stall-record.js';
import { printable } from '../model/format.js';
import { routeOf, scriptName, shortFrame } from '../model/names.js';
import { highest, rounded } from '../model/numbers.js';
import { byPhase } from '../model/phases.js';
import { LIMITS, type Run, type ThreadResult } from '../model/run.js';
import type { BlockRecord } from '../model/summary.js';
import { coarsen, lengthOf, utilizationOf } from '../model/windows.js';

const LATE_TIMER = 5;
const WINDOWS_PER_RUN = 10 * LIMITS.windowsPerThread;
// Consecutive phases meet to within a rounding error.
const SMALLEST_GAP = 1e-4;

interface TraceEvent {
  name: string;
  cat: string;
  ph: 'X' | 'I' | 'C' | 'M';
  pid: number;
  tid: number;
  ts: number;
  dur?: number;
  s?: 't';
  args: object;
}

function metadata(name: string, pid: number, tid: number, args: object): TraceEvent {
  return { name, cat: '__metadata', ph: 'M', pid, tid, ts: 0, args };
}

/** One row in a viewer. Its slices follow each other and never overlap. */
class Track {
  readonly events: TraceEvent[];
  readonly #thread: ThreadResult;
  readonly #tid: number;
  #end = 0;

  constructor(thread: ThreadResult, tid: number, name: string) {
    this.#thread = thread;
    this.#tid = tid;
    this.events = [
      metadata('thread_name', thread.pid, tid, { name }),
      metadata('thread_sort_index', thread.pid, tid, { sort_index: tid }),
    ];
  }

  slice(cat: string, name: string, start: number, duration: number, args: object): void {
    const ts = Math.max(this.#end, this.#time(start));
    const dur = this.#time(start + duration) - ts;
    if (dur <= 0) return;
    this.#end = ts + dur;
    this.#add({ name, cat, ph: 'X', ts, dur, args });
  }

  instant(cat: string, name: string, at: number, args: object): void {
    this.#add({ name, cat, ph: 'I', ts: this.#time(at), s: 't', args });
  }

  counter(name: string, at: number, args: object): void {
    this.#add({ name, cat: 'counter', ph: 'C', ts: this.#time(at), args });
  }

  #add(event: Omit<TraceEvent, 'pid' | 'tid'>): void {
    this.events.push({ ...event, pid: this.#thread.pid, tid: this.#tid });
  }

  // An eighth of a microsecond is exact both as a double and in whole nanoseconds, so that no
  // reader's rounding can make neighbours overlap.
  #time(instant: number): number {
    return Math.round((this.#thread.origin + instant) * 8000) / 8;
  }
}

function addPhases(track: Track, { events, snapshot }: ThreadResult): void {
  let previous = { end: snapshot.start, iteration: 0 };
  for (const event of events) {
    if (!('phase' in event)) continue;
    const { phase, iteration, start, duration, wait = 0 } = event;
    if (start - previous.end > SMALLEST_GAP) {
      const iterations = iteration - previous.iteration;
      track.slice('folded', 'folded iterations', previous.end, start - previous.end, { iterations });
    }
    track.slice('wait', 'wait', start, wait, { iteration });
    track.slice('phase', phase, start + wait, duration, { iteration });
    previous = { end: start + wait + duration, iteration };
  }
}

function argumentsOf(charge: BlockRecord, directory: string): object {
  const { caller, culprit, exact, context, kind, callbacks, phase, cause, activity, waitsIn, causes } =
    charge;
  return {
    caller: caller && shortFrame(caller, directory),
    culprit: culprit && shortFrame(culprit, directory),
    exact,
    route: routeOf(context),
    traceId: context?.traceId,
    kind,
    callbacks,
    phase,
    cause,
    activity,
    waitsIn,
    causes,
    stack: charge.stack.map((frame) => shortFrame(frame, directory)),
  };
}

function addStalls(track: Track, { stalls }: ThreadResult, directory: string): void {
  for (const stall of stalls) {
    const { start, duration, longestCallback, phases, unfinished } = stall;
    const args = { ...argumentsOf(stall, directory), longestCallback, phases };
    track.slice('stall', `${unfinished ? 'hang' : 'stall'}: ${subjectOf(stall)}`, start, duration, args);
  }
}

function addBlocks(track: Track, { stalls }: ThreadResult, directory: string): void {
  for (const block of stalls.flatMap(({ blocks }) => blocks).sort((a, b) => a.start - b.start))
    track.slice(
      'block',
      `block: ${subjectOf(block)}`,
      block.start,
      block.duration,
      argumentsOf(block, directory),
    );
}

function addLateTimers(track: Track, { events }: ThreadResult): void {
  for (const event of events) {
    if ('phase' in event || event.lateness < LATE_TIMER) continue;
    const { kind, delay, due, lateness, iteration } = event;
    track.instant('timer', `late ${kind}`, due + lateness, { delay, lateness: rounded(lateness), iteration });
  }
}

function addCounters(track: Track, label: string, { timeline, snapshot }: ThreadResult, most: number): void {
  for (const window of coarsen(timeline, most)) {
    const { start, phases, longestDelay, meanDelay, gcTime, pool } = window;
    const percent = (time: number): number => rounded((100 * time) / lengthOf(window));
    track.counter(`${label}: delay (ms)`, start, {
      longest: rounded(longestDelay),
      mean: rounded(meanDelay),
    });
    track.counter(`${label}: utilization (%)`, start, { busy: rounded(100 * utilizationOf(window)) });
    track.counter(
      `${label}: time per phase (%)`,
      start,
      byPhase((_, index) => percent(phases[index])),
    );
    if (snapshot.gc) track.counter(`${label}: garbage collection (%)`, start, { paused: percent(gcTime) });
    if (snapshot.threadPool) {
      track.counter(`${label}: thread pool delay (ms)`, start, {
        longest: rounded(pool.delay),
        dns: rounded(pool.dnsDelay),
      });
    }
  }
}

export function traceOf({ threads, directory }: Run): object {
  // Viewers take a thread id for the system's: unique, and the main thread's if it equals a process id.
  let lastTid = highest(threads, ({ pid }) => pid);
  const windowsEach = Math.ceil(WINDOWS_PER_RUN / threads.length);
  const traceEvents = threads.flatMap((thread, index) => {
    const worker = `worker ${thread.threadId}${thread.name && ` "${printable(thread.name)}"`}`;
    const label = thread.threadId === 0 ? 'main thread' : worker;
    const [loop, stalls, blocks, timers] = ['event loop', 'stalls', 'blocks', 'late timers'].map(
      (name) => new Track(thread, ++lastTid, `${label}: ${name}`),
    );
    addPhases(loop, thread);
    addCounters(loop, label, thread, windowsEach);
    addStalls(stalls, thread, directory);
    addBlocks(blocks, thread, directory);
    addLateTimers(timers, thread);
    const opensProcess = threads[index - 1]?.pid !== thread.pid;
    const name = scriptName(thread, directory);
    return [
      opensProcess ? [metadata('process_name', thread.pid, lastTid, { name })] : [],
      loop.events,
      stalls.events,
      blocks.events,
      timers.events,
    ].flat();
  });
  return { traceEvents, displayTimeUnit: 'ms' };
}
