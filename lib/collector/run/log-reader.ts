import { closeSync, openSync, readSync } from 'node:fs';
import { StringDecoder } from 'node:string_decoder';
import type { LogLine } from './protocol.js';

const chunk = Buffer.allocUnsafe(256 * 1024);

/** A full disk can cut the text short. */
export function parseWhole<Value>(text: string): Value | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Follows a log that is still being written. */
export class LogReader {
  readonly #fd: number;
  readonly #decoder = new StringDecoder();
  #partialLine = '';

  constructor(file: string) {
    this.#fd = openSync(file, 'r');
  }

  *newLines(): Generator<LogLine> {
    for (let length = readSync(this.#fd, chunk); length > 0; length = readSync(this.#fd, chunk)) {
      const lines = (this.#partialLine + this.#decoder.write(chunk.subarray(0, length))).split('\n');
      this.#partialLine = lines.pop() as string;
      yield* lines.flatMap((text) => parseWhole<LogLine>(text) ?? []);
    }
  }

  close(): void {
    closeSync(this.#fd);
  }
}
