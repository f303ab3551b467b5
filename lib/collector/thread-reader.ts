import { closeSync, openSync, readSync, rmSync } from 'node:fs';
import { isCensusRecord, mapPlaces } from '../model/census.js';
import { hrtime } from '../model/clock.js';
import { type EndRecord, RECORDS_VERSION } from '../model/record.js';
import type { CountersEntry, EventRun, LiveRecord, ThreadStart } from '../model/recording.js';
import { type Clues, contextFrom } from '../model/routes.js';
import type { RequestContext } from '../model/stall.js';
import { WaitTable } from '../model/wait-table.js';
import { binding } from '../monitor/addon.js';
import type { Handle } from '../monitor/binding.js';
import { SharedMemory } from '../monitor/shared-memory.js';
import { SampleReader } from '../source-maps/sample-reader.js';
import { originalFrame } from '../source-maps/source-maps.js';

/** A poll counts as a wait until its first callback, even if that is ready. */
const SURELY_ASLEEP_MS = 90;

export function removeQuietly(path: string): void {
  try {
    // A process that outlives a run may still be adding files.
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
  } catch {
    // It is in a temporary folder.
  }
}

function readStart(path: string): ThreadStart {
  const bytes = Buffer.alloc(binding().layout.fileCounters * Float64Array.BYTES_PER_ELEMENT);
  const fd = openSync(path, 'r');
  try {
    readSync(fd, bytes);
  } finally {
    closeSync(fd);
  }
  return JSON.parse(bytes.toString().replace(/\0+$/, ''));
}

/** For a stuck thread, the watchdog writes what it found on the heap in place of a context. */
function named(context: (RequestContext & { clues?: Clues }) | null): RequestContext | null {
  return context?.clues ? (contextFrom(context.clues) ?? null) : context;
}

/** Reads one thread's file, while the thread writes to it or after it has gone. It never asks or wakes it. */
export class ThreadReader<Start extends ThreadStart = ThreadStart> {
  readonly path: string;
  readonly start: Start;
  readonly memory: SharedMemory;
  readonly waits: WaitTable;
  readonly samples = new SampleReader(() => this.#bump('mapsForgotten'));
  /** Undefined until the thread has stopped by itself. */
  end: EndRecord | undefined;
  /** As of the latest `takeRecords`. */
  isAlive = true;
  /** When that was, and when the loop had last slept by then, on the thread's own timeline. */
  takenAt = 0;
  sleptAt = 0;
  readonly #file: Handle<'thread'>;
  readonly #ring: Float64Array;
  #seenStuckAt = 0;
  #seenAliveAt = 0;

  constructor(path: string) {
    const addon = binding();
    const { layout } = addon;
    this.path = path;
    this.start = readStart(path) as Start;
    if (this.start.version !== RECORDS_VERSION || this.start.headCells !== layout.fileRing)
      throw new Error('it has loaded another version of loopscope');
    const file = addon.openThreadFile(path, this.start.rows);
    if (!file) throw new Error(`cannot map ${path}`);
    this.#file = file;
    const cells = new Float64Array(addon.memoryOf(file));
    this.memory = new SharedMemory(layout, cells.subarray(layout.fileCounters, layout.fileRing));
    this.waits = new WaitTable(this.memory.cells.subarray(layout.waitTable));
    this.#ring = cells.subarray(layout.fileRing);
  }

  /** native/layout.h explains these. */
  cell(
    name:
      | 'lostRecords'
      | 'lostStalls'
      | 'lastSeen'
      | 'runQueueTime'
      | 'flushes'
      | 'isCollected'
      | 'stallsTaken'
      | 'exitCode'
      | 'sigtermAt'
      | 'hasServer',
  ): number {
    return this.memory.cells[binding().layout[name]];
  }

  /** Those since the last call, by this collector or an earlier one. */
  takeRecords(): LiveRecord[] {
    const records = this.#records(binding().takeRecords);
    for (const { type } of records) if (type === 'stall') this.#bump('stallsTaken');
    return records;
  }

  /** Those that no collector has taken yet. They stay for it. */
  peekRecords(): LiveRecord[] {
    return this.#records(binding().peekRecords);
  }

  /** Those since the last call, whether a collector has taken them or not. */
  followRecords(): (LiveRecord | { type: 'overtaken' })[] {
    return this.#records(binding().followRecords);
  }

  #records(read: (file: Handle<'thread'>) => string): LiveRecord[] {
    // First, so that nothing can be written after the last look at a dead thread.
    this.isAlive = binding().isAlive(this.#file);
    const { cells, stretchStart, phaseStart } = this.memory;
    this.takenAt = hrtime() - this.start.origin;
    const isAsleep = stretchStart === undefined && this.takenAt - phaseStart > SURELY_ASLEEP_MS;
    this.sleptAt = isAsleep ? this.takenAt : cells[binding().layout.wokeAt];
    const lines = read(this.#file).split('\n').slice(0, -1);
    const records = lines.map((line): LiveRecord => JSON.parse(line));
    for (const record of records) {
      if ('contexts' in record) record.contexts = record.contexts.map(named);
      if (isCensusRecord(record)) Object.assign(record, mapPlaces(record, originalFrame));
      if (record.type === 'end') this.end = record;
      if (record.type === 'hang') this.#seenStuckAt = record.start + record.duration;
    }
    return records;
  }

  /** The zero of its timeline, in milliseconds since 1970. */
  wallOrigin(): number {
    return Date.now() - hrtime() + this.start.origin;
  }

  /** Its process may still be there, but its loop is not. */
  get isTornDown(): boolean {
    const { phase, phaseStart, stoppedAt } = this.memory;
    return stoppedAt !== undefined || (phase === 'exit' && this.#seenStuckAt <= phaseStart);
  }

  /** On the thread's own timeline. A killed thread ends when it was last seen, so that its death is no stall. */
  now(): number {
    if (this.end) return this.end.time;
    if (this.isAlive) this.#seenAliveAt = hrtime() - this.start.origin;
    else if (this.isTornDown) return this.memory.phaseStart;
    return Math.max(this.#seenAliveAt, this.#seenStuckAt, this.cell('lastSeen'));
  }

  counters(): CountersEntry {
    const counters = this.memory.copyCounters(() => this.now());
    const { phase, iteration, phaseStart, stretchStart = null, poolWork, usage } = this.memory;
    const records = this.cell('lostRecords');
    const lost = records > 0 ? { records, stalls: this.cell('lostStalls') } : undefined;
    const runQueueTime = this.cell('runQueueTime');
    return {
      type: 'counters',
      counters,
      phase,
      iteration,
      phaseStart,
      stretchStart,
      poolWork,
      runQueueTime,
      usage,
      containerMemory: this.memory.containerMemory,
      lost,
    };
  }

  /** At most `most` events from serial number `from` on. Some may be gone. */
  events(from: number, most: number): EventRun {
    const { memory } = this;
    // The oldest row may be half overwritten already.
    const oldest = (): number => memory.rowsWritten - this.start.rows + 1;
    const first = Math.max(0, from, oldest());
    const length = Math.min(most, memory.rowsWritten - first);
    const events = Array.from({ length }, (_, index) => memory.event(this.#ring, first + index));
    const overwritten = Math.max(0, oldest() - first);
    return { first: first + overwritten, events: events.slice(overwritten) };
  }

  /** For the thread's process to log. False if too many are waiting. */
  sendLine(line: string): boolean {
    return binding().sendLine(this.#file, `${line}\n`);
  }

  /** The lines that its process did not live to log. */
  *unsentLines(): Generator<string> {
    for (let line = binding().takeLine(this.#file); line; line = binding().takeLine(this.#file))
      yield line.trimEnd();
  }

  /** For a thread that has ended. No later collector reads it, even if its file cannot be removed. */
  close(): void {
    this.#bump('isCollected');
    this.release();
    binding().remove(this.path);
  }

  /** Leaves the file as it is. */
  release(): void {
    binding().close(this.#file);
  }

  #bump(name: 'mapsForgotten' | 'isCollected' | 'stallsTaken'): void {
    this.memory.cells[binding().layout[name]]++;
  }
}
