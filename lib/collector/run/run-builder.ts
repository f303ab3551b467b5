import { addTimes } from '../../analysis/culprit-totals.js';
import { chargesOf } from '../../analysis/stall-record.js';
import { verdictOn } from '../../analysis/verdict.js';
import { keyOfPlace } from '../../model/frame-table.js';
import { highest, sum } from '../../model/numbers.js';
import type { Entry, Header } from '../../model/recording.js';
import type { Progress, Run, SourceLine, StallRecord } from '../../model/run.js';
import type { HangNotice } from '../../model/stall.js';
import type { Crash, Gap, Missing } from '../../model/summary.js';
import { RunStalls } from './run-stalls.js';
import { RecordedThread } from './thread.js';

export interface RunListeners {
  /** For each part of a stall that is charged by itself. */
  onStall?(stall: StallRecord): void;
  onLongHang?(hang: HangNotice): void;
}

export const placeOf = keyOfPlace;

/** Makes a run of a recording's entries, as they happen or from a file. It reads nothing else. */
export class RunBuilder {
  readonly #header: Header;
  readonly #listeners: RunListeners;
  readonly #threads = new Map<number, RecordedThread>();
  readonly #stalls = new RunStalls();
  readonly #sources = new Map<string, SourceLine[]>();
  readonly #unmeasured: Missing['threads'] = [];
  /** Entries of a thread whose start is not in the recording. */
  readonly #strays = { records: 0, stalls: 0 };
  readonly #gaps: Gap[] = [];
  readonly #crashes: Crash[] = [];
  #exit: Pick<Run, 'duration' | 'ending' | 'stop'> | undefined;
  #stolenShare = 0;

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
      this.#stolenShare = entry.stolenShare ?? 0;
      this.#exit = {
        duration: entry.duration,
        ...(entry.stop && { stop: { reason: entry.stop.reason, at: entry.stop.at } }),
        ending: { code: entry.ending.code ?? null, signal: entry.ending.signal ?? null },
      };
    } else if (entry.type === 'source') {
      this.#sources.set(placeOf(entry.frame), entry.lines);
    } else if (entry.type === 'start') {
      const onStall = (thread: RecordedThread, stall: StallRecord): void => {
        const parts = chargesOf(stall, { threshold: thread.threshold, directory: this.#header.directory });
        this.#stalls.add(thread, stall, parts);
        for (const part of parts) this.#listeners.onStall?.(part);
      };
      this.#threads.set(
        entry.thread,
        new RecordedThread(entry, this.#header, { ...this.#listeners, onStall }),
      );
    } else if (entry.type === 'crash') {
      this.#crashes.push({ pid: entry.pid, reason: entry.reason });
    } else if (entry.type === 'gap') {
      this.#gaps.push({ from: entry.from, to: entry.to, reason: entry.reason });
    } else if (entry.type === 'missing') {
      this.#unmeasured.push({ pid: entry.pid, reason: entry.reason });
    } else if (this.#threads.has(entry.thread)) {
      this.#threads.get(entry.thread)?.add(entry);
    } else {
      addTimes(this.#strays, { records: 1, stalls: Number(entry.type === 'stall') });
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
    const recorded = [...this.#threads.values()];
    for (const thread of recorded) thread.close();
    const results = recorded.map((thread) =>
      thread.result(this.#stalls.keptOf(thread), this.#stolenShare, this.#exit?.stop?.at),
    );
    const threads = results
      .filter((result) => result !== undefined)
      .sort((a, b) => a.pid - b.pid || a.threadId - b.threadId);
    const neverRead = recorded
      .filter((_, index) => results[index] === undefined)
      .map(({ pid }) => ({ pid, reason: 'its counters are not in the recording' }));
    const losses = [this.#strays, ...recorded.map(({ lost }) => lost)];
    const lastSeen = highest(threads, ({ origin, snapshot }) => origin + snapshot.start + snapshot.elapsed);
    const run = {
      command,
      directory,
      startedAt,
      threshold,
      profiled,
      ...(this.#exit ?? { duration: lastSeen, ending: { code: null, signal: null } }),
      crashes: this.#crashes.filter(({ pid }) => threads.some((thread) => thread.pid === pid)),
      missing: {
        records: sum(losses, ({ records }) => records),
        stalls: sum(losses, ({ stalls }) => stalls),
        threads: [...this.#unmeasured, ...neverRead],
        end: !this.isComplete,
        ...(this.#gaps.length > 0 && { gaps: this.#gaps }),
      },
      threads,
      culprits: this.#stalls.culprits.worstFirst((frame) => this.#sources.get(placeOf(frame)) ?? []),
    };
    return { ...run, verdict: verdictOn(run) };
  }
}
