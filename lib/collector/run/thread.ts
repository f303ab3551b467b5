import { rmSync } from 'node:fs';
import { hangNoticeOf } from '../../analysis/hang.js';
import { type CodeSample, SampleReader } from '../../analysis/samples.js';
import { analyseStall } from '../../analysis/stall.js';
import { emptyCounters, subtractCounters } from '../../model/counters.js';
import type { PhaseEvent } from '../../model/events.js';
import { finish } from '../../model/histogram.js';
import { PHASES } from '../../model/phases.js';
import type { RawStall } from '../../model/record.js';
import type { Progress, StallRecord, ThreadResult } from '../../model/run.js';
import { Snapshot } from '../../model/snapshot.js';
import type { HangNotice, RequestContext, Stall } from '../../model/stall.js';
import { Flame } from './flame.js';
import { JoinedProfile } from './joined-profile.js';
import { type EventBudget, KeptEvents } from './kept-events.js';

import { MemoryReader } from './memory-reader.js';
import { HANG_PRINTED_AFTER, type LogLine, type RunSettings, type ThreadInfo } from './protocol.js';
import { type SampledStall, sampledStall } from './stall-records.js';
import { Timeline } from './timeline.js';

interface Hang {
  raw: RawStall;
  samples: CodeSample[];
}

export interface ThreadContext {
  settings: RunSettings;
  /** The `uv_hrtime` of the start of the run, in milliseconds. */
  origin: number;
  eventBudget: EventBudget;
  onStall(thread: RecordedThread, sampled: SampledStall): void;
  onLongHang(hang: HangNotice): void;
}

export function hrtime(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Follows one thread from outside its process. */
export class RecordedThread {
  /** The zero of its timeline, from the start of the run. */
  readonly origin: number;
  readonly #info: ThreadInfo;
  readonly #context: ThreadContext;
  readonly #timeline: Timeline;
  readonly #events: KeptEvents;
  readonly #profile = new JoinedProfile();
  /** Null once the thread has ended, when `#snapshot` takes its place. */
  #reader: MemoryReader | null;
  #snapshot: Snapshot | undefined;
  readonly flame = new Flame();
  #script = '';
  #stalls = 0;
  #blocked = 0;
  readonly #samples = new SampleReader();
  #lastHang: Hang | undefined;
  #endedAt: number | undefined;
  #lastSeenAlive = 0;

  constructor(info: ThreadInfo, context: ThreadContext) {
    this.origin = info.origin - context.origin;
    this.#info = info;
    this.#context = context;
    this.#timeline = new Timeline(context.settings.threshold);
    this.#events = new KeptEvents(context.eventBudget);
    this.#reader = new MemoryReader(info.memoryFile);
  }

  /** Reads the memory again. True once nothing more will be written. */
  refresh(): boolean {
    const reader = this.#reader as MemoryReader;
    const { memory } = reader;
    const now = hrtime() - this.#info.origin;
    const alive = isAlive(this.#info.pid);
    reader.refresh();
    if (this.#context.settings.events) this.#events.takeNew(reader);
    if (!alive || memory.stoppedAt !== undefined) return true;
    // A process that is being torn down is still there, but its loop is not.
    if (memory.phase === 'exit' && !this.#hangSince(memory.stretchStart)) return false;
    this.#lastSeenAlive = Math.max(now, memory.phaseStart);
    this.#timeline.extend(memory.counters(this.#lastSeenAlive));
    return false;
  }

  read(line: LogLine): void {
    if (line.type === 'script') this.#script = line.script;
    if (line.type === 'end') this.#endedAt = line.time;
    if (line.type === 'profile') this.#samples.read(line);
    if (line.type === 'stall') {
      this.#addStall(line, this.#samples.read(line));
      const { first = 0, cells = [] } = line.rows ?? {};
      const { memory } = this.#reader as MemoryReader;
      const rows = Float64Array.from(cells);
      const events = Array.from({ length: memory.rowsIn(rows) }, (_, row) => memory.event(rows, row));
      this.#events.addAround(line.start, { first, events });
    }
    if (line.type === 'hang') {
      const printed = (this.#hangSince(line.start)?.raw.duration ?? 0) >= HANG_PRINTED_AFTER;
      const samples = this.#samples.read(line);
      if (!printed && line.duration >= HANG_PRINTED_AFTER)
        this.#context.onLongHang(hangNoticeOf(this.#analyse(line, samples), this.#info.pid));
      this.#lastHang = { raw: line, samples };
    }
  }

  forgetStall({ start }: StallRecord): void {
    this.#events.forgetStall(start);
  }

  progress(): Progress['threads'][number] {
    const { phase, stretchStart = Infinity } = (this.#reader as MemoryReader).memory;
    const busyFor = Math.max(0, this.#lastSeenAlive - stretchStart);
    return {
      ...this.#info,
      script: this.#script,
      name: '',
      timeline: this.#timeline.windows,
      phase,
      busyFor,
    };
  }

  /** Closes the account. A killed thread ends when it was last seen, so its death is no stall. */
  end(): void {
    const reader = this.#reader as MemoryReader;
    const { memory } = reader;
    const { stretchStart, phaseStart, phase, iteration } = memory;
    const { threshold, events } = this.#context.settings;
    const hang = this.#hangSince(stretchStart);
    const lastSign = Math.max(phaseStart, this.#lastSeenAlive, hang ? hang.raw.start + hang.raw.duration : 0);
    const end = Math.max(phaseStart, this.#endedAt ?? (phase === 'exit' && !hang ? 0 : lastSign));

    const counters = subtractCounters(memory.counters(end), emptyCounters(memory.startedAt));
    this.#timeline.extend(counters);
    if (this.#endedAt === undefined && stretchStart !== undefined && end - stretchStart >= threshold) {
      const duration = end - stretchStart;
      const unseen = {
        earlierWait: counters.waitTime,
        watchedFrom: end,
        times: null,
        expected: 0,
        starvation: false,
      };
      const raw: RawStall = {
        ...(hang?.raw ?? unseen),
        start: stretchStart,
        duration,
        iteration,
        phases: PHASES.map((each) => (each === phase ? duration : 0)),
        callbacks: 1,
        longestCallback: duration,
        longestCallbackStart: stretchStart,
        unfinished: true,
      };
      this.#addStall(raw, hang?.samples ?? []);
    }
    this.#snapshot = new Snapshot({ ...counters, busy: finish(counters.busy), stalls: this.#stalls });

    const last: PhaseEvent = { phase, iteration, start: phaseStart, duration: end - phaseStart };
    if (events)
      this.#events.takeLast(
        reader,
        stretchStart === undefined ? { ...last, duration: 0, wait: last.duration } : last,
      );
    reader.close();
    this.#reader = null;
    rmSync(this.#info.memoryFile, { force: true });
  }

  /** Once it has ended, with those of its stalls that the run kept. */
  result(stalls: StallRecord[]): ThreadResult {
    const { pid, threadId, node } = this.#info;
    const snapshot = this.#snapshot as Snapshot;
    const microseconds = (instant: number): number => (this.#info.origin + instant) * 1000;
    const events = this.#events.inOrder();
    const polled = new Set(
      events.flatMap((event) => ('phase' in event && event.phase === 'poll' ? event.iteration : [])),
    );
    return {
      pid,
      threadId,
      script: this.#script,
      name: '',
      stallFlame: this.flame.root,
      busyFlame: this.flame.root,
      routes: [],
      poolWork: {},
      poolWaitAtExit: 0,
      node,
      origin: this.origin,
      snapshot,
      stalls,
      blocked: this.#blocked,
      timeline: this.#timeline.windows,
      events,
      foldedIterations: Math.max(0, snapshot.iterations - polled.size),
      profile: this.#profile.result(
        stalls.map(({ start, duration }) => ({
          start: microseconds(start),
          end: microseconds(start + duration),
        })),
      ),
    };
  }

  #hangSince(start: number | undefined): Hang | undefined {
    const hang = this.#lastHang;
    return start !== undefined && hang && hang.raw.start + hang.raw.duration > start ? hang : undefined;
  }

  #analyse(raw: RawStall, samples: CodeSample[]): Stall<RequestContext> {
    const { threadId, threshold } = this.#info;
    return analyseStall(raw, { threadId, threshold, hasContexts: true, samples: () => samples });
  }

  #addStall(raw: RawStall, samples: CodeSample[]): void {
    const sampled = sampledStall(this.#analyse(raw, samples), this.#info.threshold);
    const { start, duration } = raw;
    this.#stalls++;
    this.#blocked += duration;
    this.#timeline.addStall(start, start + duration);
    this.#events.expectStall(start);
    this.#context.onStall(this, sampled);
  }
}
