import { gzipSync } from 'node:zlib';
import type { Counters } from '../../../model/counters.js';
import type { Entry, Header } from '../../../model/recording.js';
import { codeDirectory } from '../../../paths.js';
import { changeBetween } from './counters.js';
import { RECORDING_FORMAT, RECORDING_VERSION, type SavedEntry, type SavedHeader } from './format.js';

const FLUSH_AFTER_MS = 500;

/** Every recording begins with these bytes, and so can be told from another file of its name. */
export const RECORDING_START = gzipSync(`{"format":"${RECORDING_FORMAT}",`, { level: 0 });

/** Saves entries as they come. Each batch is a gzip member of its own, so the file is whole after each. */
export class RecordingWriter {
  readonly #append: (bytes: Buffer) => void;
  readonly #counters = new Map<number, Counters>();
  #lead = RECORDING_START;
  #text: string;
  #timer: NodeJS.Timeout | undefined;

  constructor(header: Header, append: (bytes: Buffer) => void) {
    const rest: Omit<SavedHeader, 'format'> = { version: RECORDING_VERSION, ...header, codeDirectory };
    this.#text = `${JSON.stringify(rest).slice(1)}\n`;
    this.#append = append;
  }

  add(entry: Entry): void {
    this.#text += `${JSON.stringify(this.#saved(entry))}\n`;
    if (entry.type === 'exit') this.#flush();
    else this.#timer ??= setTimeout(() => this.#flush(), FLUSH_AFTER_MS).unref();
  }

  #saved(entry: Entry): SavedEntry {
    if (entry.type === 'gone') this.#counters.delete(entry.thread);
    if (entry.type !== 'counters') return entry;
    const { counters, ...rest } = entry;
    const change = changeBetween(this.#counters.get(entry.thread), counters);
    this.#counters.set(entry.thread, counters);
    return { ...rest, change };
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#append(Buffer.concat([this.#lead, gzipSync(this.#text)]));
    this.#lead = Buffer.alloc(0);
    this.#text = '';
  }
}
