import { gzipSync } from 'node:zlib';
import type { Entry, Header } from '../../../model/recording.js';
import { RECORDING_FORMAT } from './format.js';
import { EntryLines, headerLine } from './lines.js';

const FLUSH_AFTER_MS = 500;
const MOST_MEGABYTES = 256;
/** For the last two entries. */
const SPARE_BYTES = 1024;
const LEAD = `{"format":"${RECORDING_FORMAT}",`;

/** Every recording begins with these bytes, and so can be told from another file of its name. */
export const RECORDING_START = gzipSync(LEAD, { level: 0 });

/** Saves entries as they come. Each batch is a gzip member of its own, so the file is whole after each. */
export class RecordingWriter {
  readonly #append: (bytes: Buffer) => void;
  readonly #lines = new EntryLines();
  readonly #megabytes: number;
  #lead = RECORDING_START;
  #text: string;
  #timer: NodeJS.Timeout | undefined;
  #bytes = 0;
  #savedAt = Date.now();
  #isFull = false;

  constructor(header: Header, append: (bytes: Buffer) => void, megabytes = MOST_MEGABYTES) {
    this.#text = headerLine(RECORDING_FORMAT, header).slice(LEAD.length);
    this.#append = append;
    this.#megabytes = megabytes;
  }

  add(entry: Entry): void {
    if (!this.#isFull) this.#text += this.#lines.of(entry);
    if (entry.type !== 'exit') {
      this.#timer ??= setTimeout(() => this.#flush(), FLUSH_AFTER_MS).unref();
      return;
    }
    this.#flush();
    if (!this.#isFull) return;
    const reason = `the recording had reached its limit of ${this.#megabytes} MB`;
    const gap = this.#lines.of({ type: 'gap', from: this.#savedAt, to: Date.now(), reason });
    this.#append(gzipSync(gap + this.#lines.of(entry)));
  }

  #flush(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    if (this.#isFull) return;
    const bytes = Buffer.concat([this.#lead, gzipSync(this.#text)]);
    this.#bytes += bytes.length;
    this.#isFull = this.#lead.length === 0 && this.#bytes + SPARE_BYTES > this.#megabytes * 1e6;
    this.#lead = Buffer.alloc(0);
    this.#text = '';
    if (this.#isFull) return;
    this.#append(bytes);
    this.#savedAt = Date.now();
  }
}
