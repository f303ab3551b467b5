import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { blamedFrame } from '../../analysis/diagnosis.js';
import type { Stop } from '../../model/census.js';
import { hrtime } from '../../model/clock.js';
import type { Entry, Header, RunSettings } from '../../model/recording.js';
import { LIMITS, type Progress, type Run, type StallRecord } from '../../model/run.js';
import type { HangNotice } from '../../model/stall.js';
import { Collector } from '../collector.js';
import { removeQuietly } from '../thread-reader.js';
import { placeOf, RunBuilder } from './run-builder.js';
import { RecordingWriter } from './saved/writer.js';
import { sourceAround } from './source-lines.js';
import { measureStolenShare } from './stolen-time.js';
import { ThreadEntries } from './thread-entries.js';

// A short run needs fine windows; a long one needs us to stay off the CPU.
const POLL_EVERY = { leastMs: 20, mostMs: 100, shareOfRun: 1 / 30 };
const MOST_SOURCE_PLACES = 2000;

/** Threads that record already, without an agent of ours. */
export interface Source {
  /** The `uv_hrtime` at which its entries begin, in milliseconds. */
  readonly origin: number;
  readonly isFollowing: boolean;
  open(add: (entry: Entry) => void): void;
  poll(): void;
  finish(): void;
}

export interface RecordingOptions extends Pick<Header, 'command' | 'directory' | 'threshold' | 'profiled'> {
  /** Takes the bytes of the saved recording. Single events are recorded only with it. */
  save?(bytes: Buffer): void;
  source?: Source;
  onLongHang(hang: HangNotice): void;
  onFailure(pid: number, reason: string): void;
}

/** Writing through a mapping can wait for a disk, so memory comes first. Either will do alone. */
function privateFolders(): string[] {
  const parents = process.platform === 'linux' ? ['/dev/shm', tmpdir()] : [tmpdir()];
  const folders: string[] = [];
  for (const parent of parents) {
    try {
      folders.push(mkdtempSync(resolve(parent, 'loopscope-')));
    } catch (error) {
      if (folders.length === 0 && parent === parents.at(-1)) throw error;
    }
  }
  return folders;
}

/** Collects what the threads of a program record, from outside it. */
export class Recording {
  /** What the agent needs. */
  readonly settings: RunSettings;
  readonly #origin: number;
  readonly #stolenShare = measureStolenShare();
  readonly #collector: Collector | Source;
  readonly #builder: RunBuilder;
  readonly #writer: RecordingWriter | undefined;
  readonly #placesWithSource = new Set<string>();
  #threads = 0;
  #stop: Stop | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor({ save, source, onLongHang, onFailure, ...about }: RecordingOptions) {
    this.#origin = source?.origin ?? hrtime();
    this.settings = {
      folders: source ? [] : privateFolders(),
      threshold: about.threshold,
      profile: about.profiled,
      events: save !== undefined,
    };
    const eventBudget = { left: LIMITS.eventsPerRun };
    this.#collector =
      source ??
      new Collector({
        folders: () => this.settings.folders,
        thread: (reader) => {
          // An open file can still be read, and then nothing is left behind if we are killed.
          if (process.platform !== 'win32') removeQuietly(reader.path);
          const thread = this.#threads;
          return new ThreadEntries(reader, eventBudget, (entry) => this.#add({ ...entry, thread }));
        },
        missing: (entry) => {
          onFailure(entry.pid, entry.reason);
          this.#add(entry);
        },
      });
    const header = { ...about, startedAt: Date.now() - Math.round(this.#elapsed), origin: this.#origin };
    this.#builder = new RunBuilder(header, { onLongHang, onStall: (stall) => this.#keepSource(stall) });
    this.#writer = save && new RecordingWriter(header, save);
    source?.open((entry) => this.#add(entry));
    this.#pollLater();
  }

  /** Whether there has been a thread, and all have ended. */
  get isOver(): boolean {
    return this.#threads > 0 && !this.#collector.isFollowing;
  }

  progress(): Progress {
    return { elapsed: this.#elapsed, ...this.#builder.progress() };
  }

  /** The program is being stopped. Only the first call counts. */
  noteStop(reason: Stop['reason']): void {
    this.#stop ??= { reason, at: this.#elapsed };
  }

  finish(ending: Run['ending']): Run {
    clearTimeout(this.#timer);
    this.#collector.finish();
    this.#add({
      type: 'exit',
      duration: this.#elapsed,
      ending,
      stop: this.#stop,
      stolenShare: this.#stolenShare(),
    });
    return this.#builder.finish();
  }

  remove(): void {
    clearTimeout(this.#timer);
    for (const folder of this.settings.folders) removeQuietly(folder);
  }

  get #elapsed(): number {
    return hrtime() - this.#origin;
  }

  #add(entry: Entry): void {
    if (entry.type === 'start') this.#threads++;
    this.#writer?.add(entry);
    this.#builder.add(entry);
  }

  #keepSource(stall: StallRecord): void {
    const frame = blamedFrame(stall);
    const known = this.#placesWithSource;
    if (!frame || known.has(placeOf(frame)) || known.size === MOST_SOURCE_PLACES) return;
    known.add(placeOf(frame));
    this.#add({ type: 'source', frame, lines: sourceAround(frame) });
  }

  #pollLater(): void {
    const { leastMs, mostMs, shareOfRun } = POLL_EVERY;
    const wait = Math.round(Math.min(mostMs, Math.max(leastMs, this.#elapsed * shareOfRun)));
    this.#timer = setTimeout(() => {
      this.#collector.poll();
      this.#pollLater();
    }, wait);
  }
}
