import { closeSync, openSync, readSync } from 'node:fs';
import { JsonLines } from '../../model/json-lines.js';
import type { LogLine } from '../../model/recording.js';

const chunk = Buffer.allocUnsafe(256 * 1024);

/** Follows a log that is still being written. */
export class LogReader {
  readonly #fd: number;
  readonly #lines = new JsonLines<LogLine>();

  constructor(file: string) {
    this.#fd = openSync(file, 'r');
  }

  *newLines(): Generator<LogLine> {
    for (let length = readSync(this.#fd, chunk); length > 0; length = readSync(this.#fd, chunk))
      yield* this.#lines.push(chunk.subarray(0, length));
  }

  close(): void {
    closeSync(this.#fd);
  }
}
