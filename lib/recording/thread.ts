import { closeSync, openSync, readSync, rmSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import { emptyAccounts, subtractAccounts } from '../core/accounts.js';
import { binding } from '../core/binding.js';
import { finish } from '../core/histogram.js';
import { SharedMemory } from '../core/shared-memory.js';
import { Snapshot } from '../core/snapshot.js';
import type { ThreadResult, UnfinishedStall } from '../report/run.js';
import { findCulprit } from '../stalls/culprit.js';
import { originalFrame } from '../stalls/source-maps.js';
import type { HangNotice } from '../stalls/stall.js';
import { LOG_SUFFIX, type LogLine, MEMORY_SUFFIX, type ThreadInfo } from './protocol.js';

const chunk = Buffer.allocUnsafe(256 * 1024);

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** Follows the files of one thread from outside its process. */
export class RecordedThread {
  /** Undefined until the thread has started measuring. */
  info: ThreadInfo | undefined;
  readonly #base: string;
  readonly #logFd: number;
  readonly #memoryFd: number;
  readonly #memory = new SharedMemory(binding().layout);
  readonly #decoder = new StringDecoder();
  #partialLine = '';
  #stalls = 0;
  #lastHang: HangNotice | undefined;

  constructor(base: string) {
    this.#base = base;
    this.#logFd = openSync(base + LOG_SUFFIX, 'r');
    this.#memoryFd = openSync(base + MEMORY_SUFFIX, 'r');
  }

  /** Reads the memory again. True once nothing more will be written. */
  refresh(): boolean {
    if (!this.info) return false;
    const died = !isAlive(this.info.pid);
    const { counters } = this.#memory;
    readSync(this.#memoryFd, counters, 0, counters.byteLength, 0);
    return died || this.#memory.stoppedAt !== undefined;
  }

  *newLines(): Generator<LogLine> {
    for (let length = readSync(this.#logFd, chunk); length > 0; length = readSync(this.#logFd, chunk)) {
      const lines = (this.#partialLine + this.#decoder.write(chunk.subarray(0, length))).split('\n');
      this.#partialLine = lines.pop() as string;
      for (const text of lines) {
        const line = parseLine(text);
        if (line?.type === 'start') this.info = line;
        if (line?.type === 'stall') this.#stalls++;
        if (line?.type === 'hang') this.#lastHang = line;
        if (line) yield line;
      }
    }
  }

  /** The whole account of a thread that was last known to run at `hrtime`, in milliseconds. */
  result(info: ThreadInfo, hrtime: number, threshold: number): ThreadResult {
    const memory = this.#memory;
    const { stretchStart, phaseStart } = memory;
    // The notice rounds its start down to a microsecond.
    const hang =
      stretchStart !== undefined && this.#lastHang && this.#lastHang.start + 0.002 > stretchStart
        ? this.#lastHang
        : undefined;
    const exited = memory.phase === 'exit' && !hang;
    const end = exited ? phaseStart : (memory.stoppedAt ?? Math.max(phaseStart, hrtime - info.origin));

    let unfinished: UnfinishedStall | null = null;
    if (stretchStart !== undefined && end - stretchStart >= threshold) {
      const suspect = findCulprit([{ time: end, duration: 1, late: false, stack: hang?.stack ?? [] }]);
      unfinished = {
        start: stretchStart,
        duration: end - stretchStart,
        phase: memory.phase,
        culprit: suspect && originalFrame(suspect.frame),
        stack: hang?.stack?.map(originalFrame) ?? null,
        starvation: hang?.starvation ?? false,
      };
    }
    const accounts = subtractAccounts(memory.accounts(end), emptyAccounts(memory.startedAt));
    const snapshot = new Snapshot({
      ...accounts,
      busy: finish(accounts.busy),
      stalls: this.#stalls + (unfinished ? 1 : 0),
    });
    return { pid: info.pid, threadId: info.threadId, script: info.script, snapshot, unfinished };
  }

  remove(): void {
    closeSync(this.#logFd);
    closeSync(this.#memoryFd);
    for (const suffix of [LOG_SUFFIX, MEMORY_SUFFIX]) rmSync(this.#base + suffix, { force: true });
  }
}

/** A full disk can cut a line short. */
function parseLine(text: string): LogLine | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
