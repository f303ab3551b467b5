import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { namesIn } from '../agent/register/folders.js';
import { reasonOf } from '../model/errors.js';
import {
  type LiveRecord,
  MISSING_SUFFIX,
  type MissingEntry,
  REASON_SUFFIX,
  THREAD_SUFFIX,
  type ThreadStart,
} from '../model/recording.js';
import { isAlive } from './processes.js';
import { removeQuietly, ThreadReader } from './thread-reader.js';

/** What a command or a service makes of one thread. */
export interface ThreadConsumer {
  add(record: LiveRecord): void;
  /** After the records of each poll that finds the thread alive. */
  poll?(): void;
  end(): void;
}

export interface Consumer<Start extends ThreadStart> {
  /** Where threads put their files. */
  folders(): string[];
  thread(reader: ThreadReader<Start>): ThreadConsumer;
  missing(entry: MissingEntry): void;
}

const entriesOf = (folder: string): { name: string; path: string }[] =>
  namesIn(folder).map((name) => ({ name, path: join(folder, name) }));

function reasonFor(mark: string): string {
  const file = mark + REASON_SUFFIX;
  return (existsSync(file) && readFileSync(file, 'utf8')) || 'it had no room or no descriptor for its file';
}

/** Follows the threads of a recording, from outside their processes. */
export class Collector<Start extends ThreadStart = ThreadStart> {
  readonly #consumer: Consumer<Start>;
  readonly #threads = new Map<string, { reader: ThreadReader<Start>; consumer: ThreadConsumer }>();
  /** The process ids of the threads that cannot be read, by path. */
  readonly #missing = new Map<string, number>();

  constructor(consumer: Consumer<Start>) {
    this.#consumer = consumer;
  }

  get isFollowing(): boolean {
    return this.#threads.size > 0;
  }

  /** How many live processes have a thread that cannot be read. */
  get missingProcesses(): number {
    return new Set(this.#missing.values()).size;
  }

  isMissing(path: string): boolean {
    return this.#missing.has(path);
  }

  readerOf(path: string): ThreadReader<Start> | undefined {
    return this.#threads.get(path)?.reader;
  }

  /** Oldest first, so that a thread that has ended is gone before its successor comes. */
  poll(): void {
    for (const path of this.#threads.keys()) this.#pollThread(path);
    const entries = this.#consumer.folders().flatMap(entriesOf);
    for (const { name, path } of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      if (this.#threads.has(path) || this.#missing.has(path)) continue;
      if (name.endsWith(THREAD_SUFFIX)) this.#open(name, path);
      if (name.endsWith(MISSING_SUFFIX)) this.#noteMissing(path, Number.parseInt(name, 10), reasonFor(path));
    }
    for (const [path, pid] of this.#missing) {
      if (isAlive(pid)) continue;
      this.#missing.delete(path);
      for (const each of [path, path + REASON_SUFFIX]) removeQuietly(each);
    }
  }

  /** Takes all threads to have ended. */
  finish(): void {
    this.poll();
    for (const path of this.#threads.keys()) this.#end(path);
  }

  #open(name: string, path: string): void {
    let reader: ThreadReader<Start>;
    try {
      reader = new ThreadReader<Start>(path);
    } catch (error) {
      // A thread with nothing to report removes its own file.
      if (existsSync(path)) this.#noteMissing(path, Number.parseInt(name.split('-')[1], 10), reasonOf(error));
      return;
    }
    if (reader.cell('isCollected')) {
      reader.close();
      return;
    }
    this.#threads.set(path, { reader, consumer: this.#consumer.thread(reader) });
    this.#pollThread(path);
  }

  #noteMissing(path: string, pid: number, reason: string): void {
    this.#missing.set(path, pid);
    this.#consumer.missing({ type: 'missing', pid, reason });
  }

  #pollThread(path: string): void {
    const thread = this.#threads.get(path);
    if (!thread) return;
    for (const record of thread.reader.takeRecords()) thread.consumer.add(record);
    if (thread.reader.isAlive) thread.consumer.poll?.();
    else this.#end(path);
  }

  #end(path: string): void {
    const thread = this.#threads.get(path);
    this.#threads.delete(path);
    thread?.consumer.end();
    thread?.reader.close();
  }
}
