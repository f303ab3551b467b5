import type { Frame } from '../../model/frame.js';
import { highest } from '../../model/numbers.js';
import type { Entry, Header } from '../../model/recording.js';
import type { Progress, Run, SourceLine, StallRecord } from '../../model/run.js';
import type { HangNotice } from '../../model/stall.js';
import { RunStalls } from './run-stalls.js';
import { RecordedThread } from './thread.js';

export interface RunListeners {
  onStall?(stall: StallRecord): void;
  onLongHang?(hang: HangNotice): void;
}

export const placeOf = ({ file, line, column }: Frame): string => `${line}:${column}:${file}`;

/** Makes a run of a recording's entries, as they happen or from a file. It reads nothing else. */
export class RunBuilder {
  readonly #header: Header;
  readonly #listeners: RunListeners;
  readonly #threads = new Map<number, RecordedThread>();
  readonly #stalls = new RunStalls();
  readonly #sources = new Map<string, SourceLine[]>();
  #exit: Pick<Run, 'duration' | 'ending'> | undefined;

  constructor(header: Header, listeners: RunListeners = {}) {
    this.#header = header;
    this.#listeners = listeners;
  }

  /** False if the recording breaks off. */
  get isComplete(): boolean {
    return this.#exit !== undefined;
  }

  add(entry: Entry): void {
    if (entry.type === 'exit') {
      this.#exit = {
        duration: entry.duration,
        ending: { code: entry.ending.code ?? null, signal: entry.ending.signal ?? null },
      };
    } else if (entry.type === 'source') {
      this.#sources.set(placeOf(entry.frame), entry.lines);
    } else if (entry.type === 'start') {
      const onStall = (thread: RecordedThread, stall: StallRecord): void => {
        this.#stalls.add(thread, stall);
        this.#listeners.onStall?.(stall);
      };
      this.#threads.set(
        entry.thread,
        new RecordedThread(entry, this.#header, { ...this.#listeners, onStall }),
      );
    } else if (entry.type !== 'missing') {
      this.#threads.get(entry.thread)?.add(entry);
    }
  }

  progress(): Omit<Progress, 'elapsed'> {
    return {
      threads: [...this.#threads.values()].flatMap((thread) => thread.progress() ?? []),
      stallCount: this.#stalls.count,
      latestStalls: this.#stalls.latest,
    };
  }

  finish(): Run {
    const { command, directory, startedAt, threshold, profiled } = this.#header;
    for (const thread of this.#threads.values()) thread.close();
    const threads = [...this.#threads.values()]
      .flatMap((thread) => thread.result(this.#stalls.keptOf(thread)) ?? [])
      .sort((a, b) => a.pid - b.pid || a.threadId - b.threadId);
    const lastSeen = highest(threads, ({ origin, snapshot }) => origin + snapshot.start + snapshot.elapsed);
    return {
      command,
      directory,
      startedAt,
      threshold,
      profiled,
      ...(this.#exit ?? { duration: lastSeen, ending: { code: null, signal: null } }),
      threads,
      culprits: this.#stalls.culprits.worstFirst((frame) => this.#sources.get(placeOf(frame)) ?? []),
    };
  }
}
