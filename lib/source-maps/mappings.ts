// The `mappings` of a source map stay encoded. One pass saves the decoder's state at intervals,
// and a lookup decodes from the nearest of these checkpoints.
//
// Libraries decode a whole map onto the heap in one call. @jridgewell/trace-mapping 0.3 kept 128 MB
// for a real map of 23 MB, and aborted a process limited to that much.
import type { Work } from './work.js';

const CHECKPOINT_BYTES = 512;

// The decoder's state. The five from COLUMN on are a segment's fields, in their encoded order.
const LINE = 0;
const COLUMN = 1;
const SOURCE = 2;
const ORIGINAL_LINE = 3;
const ORIGINAL_COLUMN = 4;
const NAME = 5;
/** How many fields the segment read last has: none at the start of a line. */
const FIELDS = 6;
const OFFSET = 7;
const STATE_LENGTH = 8;

const COMMA = 0x2c;
const SEMICOLON = 0x3b;
const SLASH = 0x2f;
const BACKSLASH = 0x5c;

const DIGITS = new Int8Array(256).fill(-1);
for (const [digit, byte] of Buffer.from(
  'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/',
).entries()) {
  DIGITS[byte] = digit;
}

export interface Mappings {
  text: Buffer;
  checkpoints: Int32Array;
  /** Whether the segments of each line are in order of column, which the format does not demand. */
  sorted: boolean;
}

/** All count from 0. `source` and `name` are indexes, or -1 where the segment has none. */
export interface Segment {
  column: number;
  source: number;
  originalLine: number;
  originalColumn: number;
  name: number;
}

/** Reads one segment or one line break. */
function advance(text: Buffer, state: Int32Array): void {
  let offset = state[OFFSET];
  let fields = 0;
  if (text[offset] === SEMICOLON) {
    state[LINE]++;
    state[COLUMN] = 0;
    offset++;
  } else {
    let value = 0;
    let shift = 0;
    while (offset < text.length && text[offset] !== SEMICOLON) {
      const byte = text[offset++];
      if (byte === COMMA) break;
      // JSON allows a slash to be escaped.
      if (byte === BACKSLASH && text[offset] === SLASH) continue;
      const digit = DIGITS[byte];
      if (digit < 0 || shift > 30 || fields === 5) throw new SyntaxError('Invalid source map segment');
      value |= (digit & 31) << shift;
      shift += 5;
      if (digit < 32) {
        state[COLUMN + fields++] += value & 1 ? -(value >>> 1) : value >>> 1;
        value = shift = 0;
      }
    }
    if (shift > 0 || fields === 0) throw new SyntaxError('Incomplete source map segment');
  }
  state[FIELDS] = fields;
  state[OFFSET] = offset;
}

/** Returns whether the segments on the way were in order. */
function advanceTo(text: Buffer, state: Int32Array, offset: number): boolean {
  let sorted = true;
  while (state[OFFSET] < offset) {
    const column = state[COLUMN];
    advance(text, state);
    if (state[FIELDS] > 0 && state[COLUMN] < column) sorted = false;
  }
  return sorted;
}

export function* indexMappings(text: Buffer): Work<Mappings> {
  const count = Math.floor(text.length / CHECKPOINT_BYTES) + 1;
  const checkpoints = new Int32Array(count * STATE_LENGTH);
  const state = new Int32Array(STATE_LENGTH);
  let sorted = true;
  for (let index = 0; index < count; index++) {
    checkpoints.set(state, index * STATE_LENGTH);
    sorted = advanceTo(text, state, Math.min(text.length, (index + 1) * CHECKPOINT_BYTES)) && sorted;
    yield;
  }
  return { text, checkpoints, sorted };
}

/** The last row at or before a position, or -1, in a sorted table whose rows begin with line and column. */
export function rowAt(table: Int32Array, rowLength: number, line: number, column: number): number {
  let low = 0;
  let high = table.length / rowLength;
  while (low < high) {
    const middle = (low + high) >>> 1;
    const order = table[middle * rowLength] - line || table[middle * rowLength + 1] - column;
    if (order <= 0) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** The segment that covers a generated position: the last on its line that does not begin after it. */
export function* segmentAt(
  { text, checkpoints, sorted }: Mappings,
  line: number,
  column: number,
): Work<Segment | undefined> {
  const row = Math.max(0, rowAt(checkpoints, STATE_LENGTH, line, sorted ? column : -Infinity));
  const state = checkpoints.slice(row * STATE_LENGTH, (row + 1) * STATE_LENGTH);
  let found: Segment | undefined;
  for (let pauseAt = 0; state[LINE] <= line; advance(text, state)) {
    if (state[LINE] === line && state[FIELDS] > 0) {
      if (state[COLUMN] > column && sorted) break;
      if (state[COLUMN] <= column && state[COLUMN] >= (found?.column ?? 0)) {
        found = {
          column: state[COLUMN],
          source: state[FIELDS] >= 4 ? state[SOURCE] : -1,
          originalLine: state[ORIGINAL_LINE],
          originalColumn: state[ORIGINAL_COLUMN],
          name: state[FIELDS] === 5 ? state[NAME] : -1,
        };
      }
    }
    if (state[OFFSET] === text.length) break;
    if (state[OFFSET] >= pauseAt) {
      pauseAt = state[OFFSET] + CHECKPOINT_BYTES;
      yield;
    }
  }
  return found;
}
