// The lines of a saved recording, and of a file of a history.
import type { Counters } from '../../../model/counters.js';
import type { Entry, Header } from '../../../model/recording.js';
import { codeDirectory } from '../../../paths.js';
import { applyChange, changeBetween } from './counters.js';
import { type SavedEntry, type SavedHeader, type Thinning, VERSIONS } from './format.js';

export function headerLine(format: SavedHeader['format'], about: Header, thinning?: Thinning): string {
  const { command, directory, threshold, profiled, startedAt, origin } = about;
  const header: SavedHeader = {
    format,
    version: VERSIONS[format],
    ...{ command, directory, threshold, profiled, startedAt, origin, codeDirectory, thinning },
  };
  return `${JSON.stringify(header)}\n`;
}

/** For the entries of one file, in order. Counters are saved as what changed since the thread's last. */
export class EntryLines {
  readonly #counters = new Map<number, Counters>();

  of(entry: Entry): string {
    return `${JSON.stringify(this.saved(entry))}\n`;
  }

  saved(entry: Entry): SavedEntry {
    if (entry.type === 'gone') this.#counters.delete(entry.thread);
    if (entry.type !== 'counters') return entry;
    const { counters, ...rest } = entry;
    const change = changeBetween(this.#counters.get(entry.thread), counters);
    this.#counters.set(entry.thread, counters);
    return { ...rest, change };
  }

  restored(saved: SavedEntry): Entry {
    if (saved.type !== 'counters') return saved;
    const { change, ...rest } = saved;
    const counters = applyChange(this.#counters.get(saved.thread), change);
    this.#counters.set(saved.thread, counters);
    return { ...rest, stretchStart: saved.stretchStart ?? null, counters };
  }
}
