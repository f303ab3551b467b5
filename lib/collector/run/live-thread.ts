import { rmSync } from 'node:fs';
import { hrtime } from '../../model/clock.js';
import { type EndRecord, RECORDS_VERSION, type StartRecord } from '../../model/record.js';
import type { LogLine, ThreadEntry } from '../../model/recording.js';
import { LIMITS } from '../../model/run.js';
import { SampleReader } from '../../source-maps/sample-reader.js';
import { LogReader } from './log-reader.js';
import { MemoryReader } from './memory-reader.js';
import { withOriginals } from './originals.js';
import { isAlive } from './processes.js';

const LAST_EVENTS = 32;

export interface LiveContext {
  /** What the threads of the run have left of `LIMITS.eventsPerRun`; null if no events are recorded. */
  eventBudget: { left: number } | null;
  onFailure(pid: number, message: string): void;
}

/** An open file can still be read, and then nothing is left behind if we are killed. */
export function removeQuietly(path: string): void {
  try {
    // A process that outlives the run may still be adding files.
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  } catch {
    // Windows keeps a file for as long as it is mapped.
  }
}

/** Follows one thread from outside its process, and turns its log and its memory into entries. */
export class LiveThread {
  readonly #log: LogReader;
  readonly #context: LiveContext;
  readonly #add: (entry: ThreadEntry) => void;
  readonly #scripts = new SampleReader();
  /** Undefined until the thread has started measuring. */
  #started: { info: StartRecord; reader: MemoryReader } | undefined;
  #failed = false;
  #end: EndRecord | undefined;
  #seenStuckAt = 0;
  #seenAliveAt = 0;
  #eventsLeft: number = LIMITS.eventsPerThread;
  #nextEvent = 0;

  constructor(logFile: string, context: LiveContext, add: (entry: ThreadEntry) => void) {
    this.#log = new LogReader(logFile);
    this.#context = context;
    this.#add = add;
  }

  /** True once nothing more will come. */
  poll(): boolean {
    this.#readLog();
    if (!this.#started) return this.#failed;
    const { info, reader } = this.#started;
    if (!isAlive(info.pid)) return true;
    if (this.#end) return !(this.#end.hasPoolWork && info.threadId === 0 && reader.memory.phase === 'exit');
    this.#takeEvents(reader);
    if (this.#isTornDown(reader)) return false;
    const entry = reader.counters(() => hrtime() - info.origin);
    this.#seenAliveAt = entry.counters.start + entry.counters.elapsed;
    this.#add(entry);
    return false;
  }

  /** A killed thread ends when it was last seen, so that its death is no stall. */
  close(): void {
    this.#readLog();
    this.#log.close();
    if (!this.#started) return;
    const { info, reader } = this.#started;
    const lastSign = this.#isTornDown(reader) ? 0 : Math.max(this.#seenAliveAt, this.#seenStuckAt);
    this.#takeEvents(reader);
    if (this.#context.eventBudget)
      this.#add({ type: 'events', ...reader.events(reader.memory.rowsWritten - LAST_EVENTS, LAST_EVENTS) });
    this.#add(reader.counters(() => this.#end?.time ?? lastSign));
    this.#add({ type: 'gone', time: hrtime() - info.origin });
  }

  /** Such a process is still there, but its loop is not. */
  #isTornDown({ memory }: MemoryReader): boolean {
    const { phase, phaseStart, stoppedAt } = memory;
    return stoppedAt !== undefined || (phase === 'exit' && this.#seenStuckAt <= phaseStart);
  }

  #readLog(): void {
    for (const line of this.#log.newLines()) {
      if (line.type === 'start') this.#start(line);
      else if (line.type === 'failure') this.#fail(line.pid, line.message);
      else if (this.#started) this.#pass(line, this.#started.reader);
    }
  }

  #start({ memoryFile, ...info }: StartRecord & { memoryFile: string }): void {
    try {
      if (info.version !== RECORDS_VERSION) throw new Error('it has loaded another version of loopscope');
      const reader = new MemoryReader(memoryFile, this.#context.eventBudget !== null);
      this.#started = { info, reader };
      this.#add({ ...info, start: reader.memory.startedAt });
    } catch (error) {
      this.#fail(info.pid, (error as Error).message);
    }
    if (process.platform !== 'win32') removeQuietly(memoryFile);
  }

  #fail(pid: number, message: string): void {
    this.#failed = true;
    this.#context.onFailure(pid, message);
  }

  #pass(line: Exclude<LogLine, { type: 'start' | 'failure' }>, reader: MemoryReader): void {
    if (line.type === 'end') this.#end = line;
    if (line.type === 'hang') this.#seenStuckAt = line.start + line.duration;
    if (line.type === 'stall' && line.rows) {
      const { first, cells } = line.rows;
      this.#add({ type: 'events', stall: line.start, first, events: reader.eventsIn(cells) });
      line.rows = undefined;
    }
    this.#add('samples' in line ? withOriginals(line, this.#scripts) : line);
  }

  /** Once past the limit, the ring is left alone. */
  #takeEvents(reader: MemoryReader): void {
    const budget = this.#context.eventBudget;
    if (!budget) return;
    const run = reader.events(this.#nextEvent, Math.min(this.#eventsLeft, budget.left));
    const { length } = run.events;
    if (length === 0) return;
    this.#nextEvent = run.first + length;
    this.#eventsLeft -= length;
    budget.left -= length;
    this.#add({ type: 'events', ...run });
  }
}
