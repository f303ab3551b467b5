// Reads along with a process under `register`, from its threads' files. The process is asked nothing.
import { readdirSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { threadFilesIn } from '../../agent/register/folders.js';
import { FINAL_HANG_MS } from '../../analysis/diagnosis.js';
import { SavedThread } from '../../collector/history/saved-thread.js';
import { timeOf } from '../../collector/history/thread-track.js';
import { countersSince } from '../../collector/history/window.js';
import type { Source } from '../../collector/run/recording.js';
import { ThreadReader } from '../../collector/thread-reader.js';
import { hrtime } from '../../model/clock.js';
import { endedPart } from '../../model/counters.js';
import {
  type CountersEntry,
  type Entry,
  type LiveRecord,
  THREAD_SUFFIX,
  type ThreadEntry,
} from '../../model/recording.js';
import type { RegisteredStart } from '../../model/register.js';
import { procLink } from './proc.js';

type Reader = ThreadReader<RegisteredStart>;

/** Undefined unless it is a live thread of the process, under this version's `register`. */
function readerAt(path: string, pid: number): Reader | undefined {
  if (!path.endsWith(THREAD_SUFFIX) || Number.parseInt(basename(path).split('-')[1], 10) !== pid)
    return undefined;
  let reader: Reader;
  try {
    reader = new ThreadReader(path);
  } catch {
    return undefined;
  }
  reader.peekRecords();
  if (reader.isAlive && 'settings' in reader.start) return reader;
  reader.release();
  return undefined;
}

class FollowedThread {
  readonly #saved: SavedThread;
  /** Undefined for a thread that started after we came. */
  readonly #baseline: CountersEntry | undefined;
  #overtaken = 0;

  constructor(reader: Reader, isNew: boolean) {
    this.#saved = new SavedThread(reader, undefined);
    // From the start of the stretch in progress, so that a hang counts whole.
    const now = reader.counters();
    this.#baseline = isNew ? undefined : { ...now, counters: endedPart(now.counters) };
  }

  get reader(): Reader {
    return this.#saved.reader;
  }

  get hasEnded(): boolean {
    return this.#saved.hasEnded;
  }

  /** On the thread's timeline. */
  get start(): number {
    return this.#baseline ? timeOf(this.#baseline) : this.reader.memory.startedAt;
  }

  introduction(): ThreadEntry[] {
    const [start, name] = this.#saved.introduction();
    return [{ ...start, start: this.start }, name];
  }

  /** All since the last call. */
  take(isLast: boolean): ThreadEntry[] {
    const { reader } = this;
    for (const record of reader.followRecords()) {
      if (record.type === 'overtaken') this.#overtaken++;
      else this.#add(record);
    }
    if (isLast || !reader.isAlive) this.#saved.end();
    return this.#saved
      .take(true)
      .map((entry) => (entry.type === 'counters' ? this.#sinceStart(this.#settled(entry)) : entry));
  }

  #add(record: LiveRecord): void {
    const { start } = this;
    if ('samples' in record) record.samples = record.samples.filter(({ time }) => time >= start);
    const isEarlier =
      record.type === 'stall' || record.type === 'hang'
        ? record.start + record.duration / 2 < start
        : record.type === 'heldUp' && record.during < start;
    if (!isEarlier) this.#saved.add(record);
  }

  /** We may leave at any instant, and a stall that is then going on would be taken for one that never ended. */
  #settled(entry: CountersEntry): CountersEntry {
    const isStuck = timeOf(entry) - (entry.stretchStart ?? Infinity) >= FINAL_HANG_MS;
    if (isStuck || !this.reader.isAlive) return entry;
    return { ...entry, counters: endedPart(entry.counters), stretchStart: null };
  }

  #sinceStart(entry: CountersEntry): CountersEntry {
    const { lost, stallCount, ...since } = this.#baseline ? countersSince(entry, this.#baseline) : entry;
    return { ...since, lost: { records: (lost?.records ?? 0) + this.#overtaken, stalls: lost?.stalls ?? 0 } };
  }
}

export class RegisteredProcess implements Source {
  readonly origin: number;
  /** Of its oldest thread. */
  readonly start: RegisteredStart;
  readonly #folder: string;
  /** By file, with their numbers in the recording. */
  readonly #threads = new Map<string, { thread: FollowedThread; number: number }>();
  readonly #waiting: FollowedThread[];
  #count = 0;
  #add: (entry: Entry) => void = () => {};

  /** Undefined if the process does not run under `register`. */
  static find(pid: number): RegisteredProcess | undefined {
    const files = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => procLink(pid, `fd/${fd}`) ?? []);
    const readers = [...new Set(files)].sort().flatMap((path) => readerAt(path, pid) ?? []);
    return readers.length > 0 ? new RegisteredProcess(readers) : undefined;
  }

  private constructor(readers: Reader[]) {
    this.start = readers[0].start;
    this.#folder = dirname(readers[0].path);
    this.#waiting = readers.map((reader) => new FollowedThread(reader, false));
    this.origin = Math.min(
      hrtime(),
      ...this.#waiting.map(({ reader, start }) => reader.start.origin + start),
    );
  }

  get isFollowing(): boolean {
    return this.#threads.size > 0;
  }

  open(add: (entry: Entry) => void): void {
    this.#add = add;
    for (const thread of this.#waiting.splice(0)) this.#follow(thread);
    this.poll();
  }

  poll(isLast = false): void {
    for (const path of threadFilesIn(this.#folder)) {
      const reader = this.#threads.has(path) ? undefined : readerAt(path, this.start.pid);
      if (reader) this.#follow(new FollowedThread(reader, true));
    }
    for (const [path, { thread, number }] of this.#threads) {
      for (const entry of thread.take(isLast)) this.#add({ ...entry, thread: number });
      if (!thread.hasEnded) continue;
      this.#threads.delete(path);
      thread.reader.release();
    }
  }

  finish(): void {
    this.poll(true);
  }

  #follow(thread: FollowedThread): void {
    const number = this.#count++;
    this.#threads.set(thread.reader.path, { thread, number });
    for (const entry of thread.introduction()) this.#add({ ...entry, thread: number });
  }
}
