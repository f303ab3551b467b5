import { hrtime } from '../../model/clock.js';
import type {
  CountersEntry,
  Header,
  LiveRecord,
  NameRecord,
  StartEntry,
  ThreadEntry,
} from '../../model/recording.js';
import type { RegisteredStart } from '../../model/register.js';
import { withOriginals } from '../run/originals.js';
import type { ThreadReader } from '../thread-reader.js';
import { timeOf } from './thread-track.js';

/** The counters of a loop that has not turned are saved this often, to show that it is alive. */
export const IDLE_EVERY_MS = 10_000;
/** A process may first wait 0.9 s for its last log lines. One that is seen after this has outlived the signal. */
const ENDED_WITHIN_MS = 3000;

/** Arguments can be secrets, so the command has only the script. */
export function headerOf({ script, directory, threshold }: RegisteredStart): Header {
  const command = script ? ['node', script] : ['node'];
  return { command, directory, threshold, profiled: false, startedAt: Date.now(), origin: hrtime() };
}

/** Turns the file of a thread under `register` into the entries of a history. */
export class SavedThread {
  readonly reader: ThreadReader<RegisteredStart>;
  /** The latest counters that are in the history. */
  saved: CountersEntry | undefined;
  hasEnded = false;
  #entries: ThreadEntry[] = [];
  /** Stalls that were only peeked at, which the thread's file has not counted. */
  readonly #untaken: number;

  constructor(reader: ThreadReader<RegisteredStart>, saved: CountersEntry | undefined, untaken = 0) {
    this.reader = reader;
    this.saved = saved;
    this.#untaken = untaken;
  }

  /** Where its next entries begin, in milliseconds since 1970. */
  get unsavedFrom(): number {
    return this.reader.wallOrigin() + (this.saved ? timeOf(this.saved) : this.reader.memory.startedAt);
  }

  /** What a file must have of it first, to stand alone. */
  introduction(): [StartEntry, NameRecord, ...CountersEntry[]] {
    const { reader } = this;
    const { version, pid, threadId, node, origin, threshold, hasProfile, continues, script, name } =
      reader.start;
    const times = { origin, start: reader.memory.startedAt, continues, wallOrigin: reader.wallOrigin() };
    return [
      { type: 'start', version, pid, threadId, node, threshold, hasProfile, ...times },
      { type: 'name', script, name },
      ...(this.saved ? [{ ...this.saved, isBaseline: true as const }] : []),
    ];
  }

  add(record: LiveRecord): void {
    if (record.type === 'pool') return;
    this.#entries.push('samples' in record ? withOriginals(record, this.reader.samples) : record);
  }

  /** Before its file is closed. */
  end(): void {
    const { reader } = this;
    const hasExitCode = reader.end !== undefined && reader.start.threadId === 0;
    const exitCode = hasExitCode ? reader.cell('exitCode') : undefined;
    const sigtermAt = reader.cell('sigtermAt') || -Infinity;
    const signal =
      !reader.end && reader.start.origin + reader.now() - sigtermAt < ENDED_WITHIN_MS ? 'SIGTERM' : undefined;
    const counters = this.#counters();
    this.#entries.push(counters, { type: 'gone', time: timeOf(counters), exitCode, signal });
    this.hasEnded = true;
  }

  /** All since the last call, up to the present. With `isLast`, also for an idle loop. */
  take(isLast: boolean): ThreadEntry[] {
    const { reader } = this;
    if (!this.hasEnded && !reader.end && !reader.isTornDown && (isLast || !this.#isIdle()))
      this.#entries.push(this.#counters());
    return this.#entries.splice(0);
  }

  #isIdle(): boolean {
    const { saved, reader } = this;
    if (!saved || this.#entries.length > 0 || saved.stretchStart !== null) return false;
    return reader.memory.phaseStart === saved.phaseStart && reader.now() - timeOf(saved) < IDLE_EVERY_MS;
  }

  #counters(): CountersEntry {
    const { reader } = this;
    const requests = reader.waits.requests();
    return {
      ...reader.counters(),
      stallCount: reader.cell('stallsTaken') + this.#untaken,
      ...(requests.length > 0 && { requests }),
    };
  }
}
