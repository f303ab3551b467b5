// The collector's side of a history. It never waits for the disk, so logs and metrics do not either.
import { constants } from 'node:fs';
import { appendFile, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { makePrivate } from '../../agent/register/folders.js';
import { reasonOf } from '../../model/errors.js';
import type { CountersEntry, LiveRecord, ThreadEntry } from '../../model/recording.js';
import type { HistoryPlace, RegisteredStart } from '../../model/register.js';
import type { Gap } from '../../model/summary.js';
import { HISTORY_FORMAT, type SavedEntry } from '../run/saved/format.js';
import { EntryLines, headerLine } from '../run/saved/lines.js';
import type { ThreadReader } from '../thread-reader.js';
import { PART_MS, partName } from './files.js';
import { headerOf, SavedThread } from './saved-thread.js';
import { removeStale, thinOlderParts, trim } from './upkeep.js';

/** Besides its first batch. */
const PART_BYTES = 512 * 1024;
/** In samples, with each record as ten more. It bounds the memory that a slow disk costs, and a batch. */
const MOST_WAITING = 50_000;
const MOST_ENDED_WAITING = 200;
const SLOW_MS = 5000;
const SLOW = 'the disk was too slow';
/** Without O_CREAT, since a file that has been removed would come back without its header. */
const APPEND = constants.O_WRONLY | constants.O_APPEND;

/** What a collector leaves in the ledger for the next. */
export interface Handover {
  /** The latest counters that were saved, by thread file. */
  counters: Record<string, SavedEntry>;
  gap?: Gap;
}

export function savedCounters(handover: Handover | undefined, file: string): CountersEntry | undefined {
  const saved = handover?.counters[file];
  return saved && (new EntryLines().restored(saved) as CountersEntry);
}

interface OpenPart {
  path: string;
  openedAt: number;
  bytesLeft: number;
  lines: EntryLines;
  /** The threads that it has introduced. */
  numbers: WeakMap<SavedThread, number>;
  threads: number;
}

type Batch = { thread: SavedThread; entries: ThreadEntry[] }[];

export class HistoryWriter {
  readonly #place: HistoryPlace;
  readonly #earlier: Handover | undefined;
  readonly #onFailure: (problem: string) => void;
  readonly #id = Math.random().toString(36).slice(2, 10).padEnd(8, '0');
  readonly #threads = new Set<SavedThread>();
  #part: OpenPart | undefined;
  /** It is written with the next batch. */
  #gap: Gap | undefined;
  #waiting = 0;
  #takenAt = Date.now();
  #writing: Promise<void> | undefined;
  #upkeep: Promise<void> | undefined;
  #isClosed = false;

  constructor(place: HistoryPlace, earlier: Handover | undefined, onFailure: (problem: string) => void) {
    this.#place = place;
    this.#earlier = earlier;
    this.#gap = earlier?.gap;
    this.#onFailure = onFailure;
  }

  get isBusy(): boolean {
    return this.#writing !== undefined || this.#upkeep !== undefined;
  }

  follow(reader: ThreadReader<RegisteredStart>): { add(record: LiveRecord): void; end(): void } {
    const thread = new SavedThread(reader, savedCounters(this.#earlier, reader.path));
    this.#threads.add(thread);
    return {
      add: (record) => {
        if ('samples' in record) this.#waiting += 10 + record.samples.length;
        if (this.#waiting > MOST_WAITING && record.type !== 'end') this.#noteGap(this.#takenAt, SLOW);
        else thread.add(record);
      },
      end: () => {
        if (!thread.hasEnded) thread.end();
        if ([...this.#threads].filter(({ hasEnded }) => hasEnded).length <= MOST_ENDED_WAITING) return;
        this.#threads.delete(thread);
        this.#noteGap(this.#takenAt, SLOW);
      },
    };
  }

  /** Saves all up to now, unless an earlier call is still at it. It never rejects. */
  write(): Promise<void> {
    if (this.#isClosed) return Promise.resolve();
    this.#writing ??= this.#writeBatch(false).finally(() => {
      this.#writing = undefined;
    });
    return this.#writing;
  }

  /** Saves all up to now, after any earlier call. */
  async flush(): Promise<void> {
    await this.#writing;
    await this.write();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#writing;
    // A process waits for its collector to end, so it still looks alive.
    for (const thread of this.#threads) if (thread.reader.end && !thread.hasEnded) thread.end();
    await this.#writeBatch(true);
    await this.#upkeep;
  }

  handover(): Handover {
    const counters = [...this.#threads].flatMap(({ reader, saved }) =>
      saved ? [[reader.path, new EntryLines().saved({ ...saved, thread: 0 })]] : [],
    );
    return { counters: Object.fromEntries(counters), gap: this.#gap };
  }

  #noteGap(from: number, reason: string): void {
    this.#gap = { from, reason, ...this.#gap, to: Date.now() };
  }

  async #writeBatch(isLast: boolean): Promise<void> {
    const [from, now] = [this.#takenAt, Date.now()];
    const all = [...this.#threads].map((thread) => ({ thread, entries: thread.take(isLast) }));
    for (const { thread } of all) if (thread.hasEnded) this.#threads.delete(thread);
    this.#takenAt = now;
    this.#waiting = 0;
    if (all.every(({ entries }) => entries.length === 0)) return;
    const gap = this.#gap;
    try {
      await this.#save(all, now, gap);
      if (this.#gap === gap) this.#gap = undefined;
      for (const { thread, entries } of all)
        thread.saved = entries.findLast((entry) => entry.type === 'counters') ?? thread.saved;
      if (Date.now() - now > SLOW_MS) this.#noteGap(now, SLOW);
    } catch (error) {
      // A part that ends in half a batch cannot be read past it.
      this.#part = undefined;
      this.#noteGap(from, reasonOf(error).replace(/, \w+( '.*)?$/s, ''));
      this.#onFailure(reasonOf(error));
    }
  }

  async #save(batch: Batch, now: number, gap: Gap | undefined): Promise<void> {
    const open = this.#part;
    if (open && open.bytesLeft > 0 && now >= open.openedAt && now < open.openedAt + PART_MS) {
      const bytes = gzipSync(linesOf(batch, open, gap));
      open.bytesLeft -= bytes.length;
      return appendFile(open.path, bytes, { flag: APPEND });
    }

    const { folder, isKept } = this.#place;
    const from = Math.min(...batch.map(({ thread }) => thread.unsavedFrom));
    const path = join(folder, partName(now, this.#id, from));
    const part = {
      path,
      openedAt: now,
      bytesLeft: PART_BYTES,
      lines: new EntryLines(),
      numbers: new WeakMap(),
      threads: 0,
    };
    const text =
      headerLine(HISTORY_FORMAT, headerOf(batch[0].thread.reader.start)) + linesOf(batch, part, gap);
    if (isKept) await makeFolder(folder);
    else makePrivate(folder);
    try {
      await writeFile(path, gzipSync(text), { flag: 'wx', mode: 0o600 });
    } catch (error) {
      await rm(path, { force: true }).catch(() => {});
      throw error;
    }
    this.#part = part;
    this.#upkeep ??= this.#keepUp().finally(() => {
      this.#upkeep = undefined;
    });
  }

  async #keepUp(): Promise<void> {
    const { folder, isKept } = this.#place;
    try {
      // First, since a collector may not live to do the rest.
      await trim(folder);
      while ((await thinOlderParts(folder, this.#id, Date.now())) && !this.#isClosed) await trim(folder);
      if (!isKept) await removeStale(folder);
    } catch (error) {
      this.#onFailure(reasonOf(error));
    }
  }
}

/** Node's recursive `mkdir` never returns where a folder refuses new entries as /proc does. */
async function makeFolder(path: string, hasParent = false): Promise<void> {
  try {
    await mkdir(path, 0o700);
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException;
    if (code === 'EEXIST') return;
    if (code !== 'ENOENT' || hasParent || join(path, '..') === path) throw error;
    await makeFolder(join(path, '..'));
    await makeFolder(path, true);
  }
}

function linesOf(batch: Batch, part: OpenPart, gap: Gap | undefined): string {
  let text = gap ? part.lines.of({ type: 'gap', ...gap }) : '';
  for (const { thread, entries } of batch) {
    const introduction = part.numbers.has(thread) ? [] : thread.introduction();
    const number = part.numbers.get(thread) ?? part.threads++;
    part.numbers.set(thread, number);
    for (const entry of [...introduction, ...entries]) text += part.lines.of({ ...entry, thread: number });
  }
  return text;
}
