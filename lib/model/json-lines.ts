import { StringDecoder } from 'node:string_decoder';
import { isRecord } from './errors.js';

/** An inline source map makes the longest lines. */
const LONGEST_LINE = 64 * 1024 * 1024;

/** Parses lines that each hold a JSON object, from text that arrives in pieces. */
export class JsonLines<Line> {
  /** Lines that held something else. A full disk or a kill can cut one short. */
  skipped = 0;
  readonly #decoder = new StringDecoder();
  /** Null while the rest of a line that is too long goes by. */
  #partial: string | null = '';

  /** The lines that this piece completes. */
  *push(piece: Buffer | string): Generator<Line> {
    for (const [index, text] of this.#decoder.write(piece).split('\n').entries()) {
      if (index > 0) yield* this.#takeLine();
      const fits = this.#partial !== null && this.#partial.length + text.length <= LONGEST_LINE;
      this.#partial = fits ? this.#partial + text : null;
    }
  }

  #takeLine(): Line[] {
    // trim also drops a byte order mark.
    const text = this.#partial?.trim();
    this.#partial = '';
    if (text === '') return [];
    try {
      const value: unknown = JSON.parse(text ?? '');
      if (isRecord(value)) return [value as Line];
    } catch {}
    this.skipped++;
    return [];
  }
}
