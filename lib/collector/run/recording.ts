import { existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

import { LIMITS, type Progress, type Run } from '../../model/run.js';
import type { HangNotice } from '../../model/stall.js';
import { LogReader } from './log-reader.js';
import { LOG_SUFFIX, RUN_VARIABLE, type RunSettings } from './protocol.js';
import { RunStalls } from './run-stalls.js';
import { hrtime, RecordedThread, type ThreadContext } from './thread.js';

// A short run needs fine windows; a long one needs us to stay off the CPU.
const POLL_EVERY = { least: 20, most: 100, shareOfRun: 1 / 30 };

interface Followed {
  log: LogReader;
  /** Undefined until the thread has started measuring. */
  thread?: RecordedThread;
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
  readonly #context: ThreadContext;
  readonly #startedAt = Date.now();
  readonly #running = new Map<string, Followed>();
  readonly #ended: RecordedThread[] = [];
  readonly #stalls = new RunStalls();
  #timer: NodeJS.Timeout | undefined;

  constructor(
    wanted: Omit<RunSettings, 'directory' | 'memoryDirectory'>,
    onLongHang: (hang: HangNotice) => void,
  ) {
    this.#context = {
      settings: { ...wanted, directory: privateFolder(tmpdir()), memoryDirectory: folderInMemory() },
      origin: hrtime(),
      eventBudget: { left: LIMITS.eventsPerRun },
      onStall: (thread, sampled) => this.#stalls.add(thread, sampled),
      onLongHang,
    };
    this.#pollLater();
  }

  /** What the program's environment needs, besides the preload. */
  get env(): NodeJS.ProcessEnv {
    return { [RUN_VARIABLE]: JSON.stringify(this.#context.settings) };
  }

  progress(): Progress {
    return {
      elapsed: this.#elapsed,
      threads: [...this.#running.values()].flatMap(({ thread }) => thread?.progress() ?? []),
      stallCount: this.#stalls.count,
      latestStalls: this.#stalls.latest,
    };
  }

  finish(program: Pick<Run, 'command' | 'directory' | 'ending'>): Run {
    clearTimeout(this.#timer);
    this.#poll(true);
    const { threshold, profile } = this.#context.settings;
    return {
      ...program,
      startedAt: this.#startedAt,
      duration: this.#elapsed,
      threshold,
      profiled: profile,
      threads: this.#ended
        .map((thread) => thread.result(this.#stalls.keptOf(thread)))
        .sort((a, b) => a.pid - b.pid || a.threadId - b.threadId),
      culprits: this.#stalls.culprits.worstFirst(),
    };
  }

  remove(): void {
    clearTimeout(this.#timer);
    const { directory, memoryDirectory } = this.#context.settings;
    // A process that outlives the run may still be adding files.
    for (const folder of [directory, memoryDirectory])
      if (folder) rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }

  get #elapsed(): number {
    return hrtime() - this.#context.origin;
  }

  #pollLater(): void {
    const { least, most, shareOfRun } = POLL_EVERY;
    const wait = Math.round(Math.min(most, Math.max(least, this.#elapsed * shareOfRun)));
    this.#timer = setTimeout(() => {
      this.#poll(false);
      this.#pollLater();
    }, wait);
  }

  #poll(last: boolean): void {
    const { directory } = this.#context.settings;
    // The program may have emptied the temporary folder. Files that are open can still be read.
    for (const name of existsSync(directory) ? readdirSync(directory) : []) {
      if (name.endsWith(LOG_SUFFIX) && !this.#running.has(name))
        this.#running.set(name, { log: new LogReader(join(directory, name)) });
    }
    for (const [name, followed] of this.#running) {
      this.#readLog(followed);
      const { log, thread } = followed;
      if (!thread?.refresh() && !last) continue;
      this.#readLog(followed);
      if (thread) {
        thread.end();
        this.#ended.push(thread);
      }
      log.close();
      rmSync(join(directory, name), { force: true });
      this.#running.delete(name);
    }
  }

  #readLog(followed: Followed): void {
    for (const line of followed.log.newLines()) {
      if (line.type === 'start') followed.thread = new RecordedThread(line, this.#context);
      else followed.thread?.read(line);
    }
  }
}
