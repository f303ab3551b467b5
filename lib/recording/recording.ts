import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Run, ThreadResult } from '../report/run.js';
import { originalFrame } from '../stalls/source-maps.js';
import type { HangNotice } from '../stalls/stall.js';
import { Culprits } from './culprits.js';
import { HANG_PRINTED_AFTER, LOG_SUFFIX, RUN_VARIABLE, type RunSettings } from './protocol.js';
import { RecordedThread } from './thread.js';

/** Collects what the threads of a program record, from outside it and at no cost to it. */
export class Recording {
  readonly #settings: RunSettings;
  readonly #onHang: (hang: HangNotice) => void;
  readonly #running = new Map<string, RecordedThread>();
  readonly #ended: ThreadResult[] = [];
  readonly #culprits = new Culprits();

  constructor(settings: Omit<RunSettings, 'directory'>, onHang: (hang: HangNotice) => void) {
    this.#settings = { ...settings, directory: mkdtempSync(join(tmpdir(), 'loopscope-')) };
    this.#onHang = onHang;
  }

  /** What the program's environment needs, besides the preload. */
  get env(): NodeJS.ProcessEnv {
    return { [RUN_VARIABLE]: JSON.stringify(this.#settings) };
  }

  poll(last = false): void {
    const now = Number(process.hrtime.bigint()) / 1e6;
    const { directory, threshold } = this.#settings;
    for (const name of readdirSync(directory)) {
      if (!name.endsWith(LOG_SUFFIX) || this.#running.has(name)) continue;
      this.#running.set(name, new RecordedThread(join(directory, name.slice(0, -LOG_SUFFIX.length))));
    }
    for (const [name, thread] of this.#running) {
      this.#readLog(thread);
      if (!thread.refresh() && !last) continue;
      this.#readLog(thread);
      if (thread.info) this.#addResult(thread.result(thread.info, now, threshold));
      thread.remove();
      this.#running.delete(name);
    }
  }

  finish(): Run {
    this.poll(true);
    const threads = this.#ended.toSorted((a, b) => a.pid - b.pid || a.threadId - b.threadId);
    return { threshold: this.#settings.threshold, threads, culprits: this.#culprits.worstFirst() };
  }

  remove(): void {
    rmSync(this.#settings.directory, { recursive: true, force: true });
  }

  #readLog(thread: RecordedThread): void {
    for (const line of thread.newLines()) {
      if (line.type === 'stall') this.#culprits.add(line);
      if (line.type === 'hang' && line.duration >= HANG_PRINTED_AFTER) {
        this.#onHang({ ...line, stack: line.stack?.map(originalFrame) ?? null });
      }
    }
  }

  #addResult(result: ThreadResult): void {
    this.#ended.push(result);
    if (result.unfinished) this.#culprits.add({ ...result.unfinished, exact: true, cause: 'unfinished' });
  }
}
