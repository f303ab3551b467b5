import { existsSync, mkdtempSync, readdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { blamedFrame } from '../../analysis/diagnosis.js';
import { hrtime } from '../../model/clock.js';
import { type Entry, type Header, LOG_SUFFIX, type RunSettings } from '../../model/recording.js';
import { LIMITS, type Progress, type Run, type StallRecord } from '../../model/run.js';
import type { HangNotice } from '../../model/stall.js';
import { sourceAround } from './culprits.js';
import { type LiveContext, LiveThread, removeQuietly } from './live-thread.js';
import { placeOf, RunBuilder } from './run-builder.js';
import { RecordingWriter } from './saved/writer.js';

// A short run needs fine windows; a long one needs us to stay off the CPU.
const POLL_EVERY = { leastMs: 20, mostMs: 100, shareOfRun: 1 / 30 };
const MOST_SOURCE_PLACES = 2000;

export interface RecordingOptions extends Pick<Header, 'command' | 'directory' | 'threshold' | 'profiled'> {
  /** Takes the bytes of the saved recording. Single events are recorded only with it. */
  save?(bytes: Buffer): void;
  onLongHang(hang: HangNotice): void;
  onFailure: LiveContext['onFailure'];
}

function privateFolder(parent: string): string {
  return mkdtempSync(resolve(parent, 'loopscope-'));
}

function folderInMemory(): string | null {
  try {
    return process.platform === 'linux' ? privateFolder('/dev/shm') : null;
  } catch {
    return null;
  }
}

/** Collects what the threads of a program record, from outside it. */
export class Recording {
  /** What the agent needs. */
  readonly settings: RunSettings;
  readonly #origin = hrtime();
  readonly #context: LiveContext;
  readonly #builder: RunBuilder;
  readonly #writer: RecordingWriter | undefined;
  /** By the name of the log; null once it has ended. */
  readonly #threads = new Map<string, LiveThread | null>();
  readonly #placesWithSource = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  constructor({ save, onLongHang, onFailure, ...about }: RecordingOptions) {
    this.settings = {
      directory: privateFolder(tmpdir()),
      memoryDirectory: folderInMemory(),
      threshold: about.threshold,
      profile: about.profiled,
      events: save !== undefined,
    };
    this.#context = { eventBudget: save ? { left: LIMITS.eventsPerRun } : null, onFailure };
    const header = { ...about, startedAt: Date.now(), origin: this.#origin };
    this.#builder = new RunBuilder(header, { onLongHang, onStall: (stall) => this.#keepSource(stall) });
    this.#writer = save && new RecordingWriter(header, save);
    this.#pollLater();
  }

  /** Whether there has been a thread, and all have ended. */
  get isOver(): boolean {
    return this.#threads.size > 0 && [...this.#threads.values()].every((thread) => thread === null);
  }

  progress(): Progress {
    return { elapsed: this.#elapsed, ...this.#builder.progress() };
  }

  finish(ending: Run['ending']): Run {
    clearTimeout(this.#timer);
    this.#poll(true);
    this.#add({ type: 'exit', duration: this.#elapsed, ending });
    return this.#builder.finish();
  }

  remove(): void {
    clearTimeout(this.#timer);
    const { directory, memoryDirectory } = this.settings;
    for (const folder of [directory, memoryDirectory]) if (folder) removeQuietly(folder);
  }

  get #elapsed(): number {
    return hrtime() - this.#origin;
  }

  #add(entry: Entry): void {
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
      this.#poll(false);
      this.#pollLater();
    }, wait);
  }

  #poll(last: boolean): void {
    const { directory } = this.settings;
    // The program may have emptied the temporary folder. Files that are open can still be read.
    for (const name of existsSync(directory) ? readdirSync(directory) : []) {
      if (!name.endsWith(LOG_SUFFIX) || this.#threads.has(name)) continue;
      const thread = this.#threads.size;
      const log = join(directory, name);
      this.#threads.set(name, new LiveThread(log, this.#context, (entry) => this.#add({ ...entry, thread })));
      removeQuietly(log);
    }
    for (const [name, thread] of this.#threads) {
      if (!thread || !(thread.poll() || last)) continue;
      thread.close();
      this.#threads.set(name, null);
    }
  }
}
