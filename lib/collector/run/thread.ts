import { addTimes, weightOf } from '../../analysis/culprit-totals.js';
import { gcTimeOf } from '../../analysis/figures.js';
import { hangNoticeOf } from '../../analysis/hang.js';
import { HeldUpMatcher } from '../../analysis/held-up.js';
import { outOfHeapIn } from '../../analysis/out-of-heap.js';
import { type CodeSample, weighSamples } from '../../analysis/samples.js';
import { analyseStall, factsOf } from '../../analysis/stall.js';
import { faultsAmong, stallRecordOf } from '../../analysis/stall-record.js';
import { threadFiguresOf } from '../../analysis/thread-figures.js';
import { topFunctions } from '../../analysis/top-functions.js';
import type { CallFrame } from '../../model/call-tree.js';
import { isCensusRecord } from '../../model/census.js';
import type { PhaseEvent } from '../../model/events.js';
import type { Frame } from '../../model/frame.js';
import { finish } from '../../model/histogram.js';
import { sum } from '../../model/numbers.js';
import { PHASES } from '../../model/phases.js';
import type { EndRecord, RawStall } from '../../model/record.js';
import type { CountersEntry, Header, StartEntry, ThreadEntry } from '../../model/recording.js';
import type { Progress, StallRecord, ThreadName, ThreadResult } from '../../model/run.js';
import { Snapshot } from '../../model/snapshot.js';
import type { HangNotice, RequestContext, Stall } from '../../model/stall.js';
import type { Alike, PoolSummary } from '../../model/summary.js';
import type { OutOfHeap } from '../../model/usage.js';
import type { AcceptQueue } from '../../model/wait.js';
import { BusyTime } from './busy-time.js';
import { ThreadCensus } from './census.js';
import { type Hang, prolonged } from './final-hang.js';
import { KeptEvents } from './kept-events.js';
import { Latencies } from './latencies.js';
import { samplesOf } from './originals.js';
import { SampleSlots } from './sample-slots.js';
import { Timeline } from './timeline.js';

const LONG_HANG_MS = 2000;

export interface ThreadListeners {
  onStall(thread: RecordedThread, stall: StallRecord): void;
  onLongHang?(hang: HangNotice): void;
}

const endOf = ({ start, duration }: RawStall): number => start + duration;
const timeOf = ({ counters }: CountersEntry): number => counters.start + counters.elapsed;

/** The process was stopped while its loop waited, so the counters have this time as wait. */
const isSuspendedWait = ({ callbacks, duration, times }: RawStall): boolean =>
  callbacks === 0 && times?.suspended === duration;

function sharesOf(sightings: Record<string, number>): PoolSummary['work'] {
  const seen = Object.entries(sightings).filter(([, count]) => count > 0);
  const total = sum(seen, ([, count]) => count);
  return Object.fromEntries(seen.map(([work, count]) => [work, count / total]));
}

/** Adds up the entries of one thread. */
export class RecordedThread {
  /** The zero of its timeline, from the start of the run. */
  readonly origin: number;
  readonly heldUp = new HeldUpMatcher();
  readonly #info: StartEntry;
  readonly #name: ThreadName;
  readonly #header: Header;
  readonly #listeners: ThreadListeners;
  readonly #timeline: Timeline;
  readonly #events = new KeptEvents();
  readonly #busyTime = new BusyTime();
  readonly #slots: SampleSlots | undefined;
  #latest: CountersEntry | undefined;
  readonly #faults = { count: 0, time: 0 };
  readonly #latencies = new Latencies();
  readonly #census = new ThreadCensus();
  #acceptQueue: AcceptQueue | null = null;
  #stalls = 0;
  #blocked = 0;
  #lastStallEnd = 0;
  #lastHang: Hang | undefined;
  #outOfHeap: OutOfHeap | undefined;
  #end: EndRecord | undefined;
  #goneAt: number | undefined;

  constructor(info: StartEntry, header: Header, listeners: ThreadListeners) {
    this.origin = info.origin - header.origin;
    this.#info = info;
    this.#name = { pid: info.pid, threadId: info.threadId, script: '', name: '' };
    this.#header = header;
    this.#listeners = listeners;
    this.#timeline = new Timeline(header.threshold);
    this.#slots = header.profiled ? new SampleSlots(info.origin, info.start) : undefined;
  }

  get pid(): number {
    return this.#info.pid;
  }

  get threshold(): number {
    return this.#info.threshold;
  }

  /** The records that it could not write. */
  get lost(): NonNullable<CountersEntry['lost']> {
    return this.#latest?.lost ?? { records: 0, stalls: 0 };
  }

  add(entry: ThreadEntry): void {
    if (isCensusRecord(entry)) this.#census.add(entry);
    switch (entry.type) {
      case 'name':
        this.#name.script = entry.script;
        this.#name.name = entry.name;
        break;
      case 'requests':
        this.#latencies.add(entry);
        break;
      case 'heldUp':
        this.heldUp.addRecord(entry);
        break;
      case 'acceptQueue': {
        const { connections, longestWait, time, longestQueue, limit } = entry;
        this.#acceptQueue = { connections, longestWait, time, longestQueue, limit };
        break;
      }
      case 'counters':
        this.#latest = entry;
        this.#timeline.extend(entry.counters, entry.usage);
        for (const each of entry.requests ?? []) this.#latencies.add({ type: 'requests', ...each });
        break;
      case 'events':
        this.#events.add(entry, entry.stall);
        break;
      case 'profile':
        this.#addBusyTime(samplesOf(entry));
        break;
      case 'stall':
        // Nothing terminates a main thread: its stream was closed by a callback, so it was not stuck.
        this.#addStall(
          { ...entry, unfinished: entry.unfinished && this.#info.threadId !== 0 },
          samplesOf(entry),
          entry.alike,
        );
        break;
      case 'hang':
        if (entry.outOfHeap)
          this.#outOfHeap ??= outOfHeapIn(this.#analyse(entry, samplesOf(entry)), entry.outOfHeap);
        this.#noteHang({ raw: entry, samples: samplesOf(entry) }, entry.message);
        break;
      case 'end':
        this.#end = entry;
        break;
      case 'gone':
        this.#goneAt = entry.time;
        this.close();
    }
  }

  locate(frame: Frame): CallFrame {
    return this.#busyTime.locate(frame);
  }

  forgetStall({ start }: StallRecord): void {
    this.#events.forgetStall(start);
  }

  /** Undefined unless it is running. */
  progress(): Progress['threads'][number] | undefined {
    if (!this.#latest || this.#end || this.#goneAt !== undefined) return undefined;
    const { phase, stretchStart } = this.#latest;
    const busyFor = Math.max(0, timeOf(this.#latest) - (stretchStart ?? Infinity));
    return { ...this.#name, timeline: this.#timeline.windows, phase, busyFor };
  }

  /** Counts the stall that the thread was killed in, which it could not report itself. */
  close(): void {
    if (!this.#latest || this.#end) return;
    const { stretchStart, phaseStart, phase, iteration, counters } = this.#latest;
    const seen = this.#hangSince(stretchStart ?? phaseStart);
    // Native code can be stuck in poll while the counters still say that the loop waits.
    const start = stretchStart ?? seen?.raw.start ?? Infinity;
    const end = timeOf(this.#latest);
    const duration = end - start;
    if (duration < this.#header.threshold || start + duration / 2 < this.#lastStallEnd) return;

    const hang = seen && prolonged(seen, start, duration, this.threshold);
    const unseen = {
      earlierWait: counters.waitTime,
      watchedFrom: end,
      times: null,
      expected: 0,
      starvation: false,
      callbacks: 1,
      longestCallback: duration,
      longestCallbackStart: start,
    };
    const raw: RawStall = {
      ...(hang?.raw ?? unseen),
      start,
      duration,
      iteration,
      phases: PHASES.map((each) => (each === phase ? duration : 0)),
      unfinished: true,
    };
    const samples = hang?.samples ?? [];
    this.#addBusyTime(weighSamples(samples, raw, this.#addStall(raw, samples).causes));
  }

  /** Once it is closed, with those of its stalls that the run kept. Undefined if it was never read. */
  result(stalls: StallRecord[], stolenShare: number, stoppedAt = Infinity): ThreadResult | undefined {
    if (!this.#latest) return undefined;
    const { counters, poolWork } = this.#latest;
    const end = timeOf(this.#latest);
    const snapshot = new Snapshot({ ...counters, busy: finish(counters.busy), stalls: this.#stalls });
    const events = [...this.#events.inOrder(), lastEvent(this.#latest)];
    const polled = new Set(
      events.flatMap((event) => ('phase' in event && event.phase === 'poll' ? event.iteration : [])),
    );
    const waitedForPool =
      this.#end?.hasPoolWork && this.#info.threadId === 0 && this.#latest.phase === 'exit';
    const waitAtExit = waitedForPool ? Math.max(0, (this.#goneAt ?? end) - end) : 0;
    const { busyTree, stallTree, routes } = this.#busyTime.result(
      snapshot.busyTime,
      gcTimeOf(snapshot) ?? 0,
      this.#latest.runQueueTime ?? 0,
      stolenShare,
    );
    return {
      ...this.#name,
      node: this.#info.node,
      origin: this.origin,
      blocked: this.#blocked,
      faults: this.#faults,
      topFunctions: topFunctions(busyTree, this.#header.directory),
      routes: routes.map((row) => ({ ...row, requests: this.#latencies.requestsOf(row.route) })),
      latencies: this.#latencies.result(routes),
      acceptQueue: this.#acceptQueue,
      ...this.#census.result(
        {
          time: end,
          events: snapshot.events,
          hasEnded: snapshot.phases.exit.count > 0 || (this.#end !== undefined && this.#info.threadId !== 0),
          stoppedAt: stoppedAt - this.origin,
        },
        stalls,
        this.#header.directory,
      ),
      folded: {
        iterations: Math.max(0, snapshot.iterations - polled.size),
        stalls: this.#stalls - stalls.length,
      },
      stalls,
      ...threadFiguresOf(snapshot, { work: sharesOf(poolWork), waitAtExit }),
      poolWaitAtExit: waitAtExit,
      outOfHeap: this.#outOfHeap,
      containerMemory: this.#latest.containerMemory,
      busyTree,
      stallTree,
      timeline: this.#timeline.windows,
      events,
      sampleOrder: this.#slots?.endingAt(end) ?? null,
    };
  }

  #addBusyTime(samples: CodeSample[]): void {
    for (const [index, node] of this.#busyTime.addProfile(samples).entries())
      this.#slots?.add(node, samples[index].time, samples[index].weight);
  }

  #hangSince(start: number): Hang | undefined {
    return this.#lastHang && endOf(this.#lastHang.raw) > start ? this.#lastHang : undefined;
  }

  #noteHang(hang: Hang, message: string): void {
    const { raw, samples } = hang;
    const wasLong = (this.#hangSince(raw.start)?.raw.duration ?? 0) >= LONG_HANG_MS;
    if (!wasLong && !this.#outOfHeap && raw.duration >= LONG_HANG_MS)
      this.#listeners.onLongHang?.(hangNoticeOf(this.#analyse(raw, samples), this.#info.pid, message));
    this.#lastHang = hang;
  }

  #analyse(raw: RawStall, samples: CodeSample[]): Stall<RequestContext> {
    const { threadId, threshold } = this.#info;
    return analyseStall(raw, { threadId, threshold, hasContexts: true, samples: () => samples });
  }

  #addStall(raw: RawStall, samples: CodeSample[], alike?: Alike): StallRecord {
    const analysed = this.#analyse(raw, samples);
    const { threshold } = this.#info;
    const stall = stallRecordOf(factsOf(analysed), { threshold, directory: this.#header.directory });
    if (alike) stall.alike = alike;
    if (raw.unfinished && this.#outOfHeap) stall.outOfHeap = true;
    const weight = weightOf(stall);
    // A profile has the samples of the stalls that this one stands for.
    const busyScale = this.#info.hasProfile === false ? weight.time : 1;
    this.#busyTime.addStall(stall, samples, threshold, !isSuspendedWait(raw), busyScale);
    this.#latencies.addStall(stall);
    this.#stalls += weight.count;
    const faults = faultsAmong([stall], threshold);
    addTimes(this.#faults, { count: faults.count * weight.count, time: faults.time * weight.time });
    if (!isSuspendedWait(raw)) this.#blocked += raw.duration * weight.time;
    this.#lastStallEnd = endOf(raw);
    this.#timeline.addStall(raw.start, endOf(raw), weight.count);
    this.#listeners.onStall(this, stall);
    return stall;
  }
}

/** The phase or the wait that was in progress. */
function lastEvent(latest: CountersEntry): PhaseEvent {
  const { phase, iteration, phaseStart: start, stretchStart } = latest;
  const duration = Math.max(0, timeOf(latest) - start);
  return stretchStart === null
    ? { phase, iteration, start, duration: 0, wait: duration }
    : { phase, iteration, start, duration };
}
