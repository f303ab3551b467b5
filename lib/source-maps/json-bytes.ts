// Finds the parts of a large JSON text in a Buffer, without making JavaScript values of them.
import { TooLarge } from './source-files.js';
import type { Work } from './work.js';

const STEP_BYTES = 2048;
const MAX_ELEMENTS = 4_000_000;
const MAX_VALUE_BYTES = 16 * 1024;
/** Room for a key or an opening bracket, and whatever precedes it: indentation, a BOM. */
const HEAD_BYTES = 256;

const QUOTE = 0x22;
const COMMA = 0x2c;
const BACKSLASH = 0x5c;
const OPEN_BRACKET = 0x5b;
const CLOSE_BRACKET = 0x5d;
const OPEN_BRACE = 0x7b;
const CLOSE_BRACE = 0x7d;

type OnPart = (start: number, end: number) => void;

interface Scan {
  offset: number;
  partStart: number;
  depth: number;
  inString: boolean;
}

function scanStep(json: Buffer, scan: Scan, onPart: OnPart): void {
  let { offset, depth, inString } = scan;
  const end = Math.min(json.length, offset + STEP_BYTES);
  for (; offset < end && depth > 0; offset++) {
    const byte = json[offset];
    if (byte === QUOTE) inString = !inString;
    else if (inString) offset += byte === BACKSLASH ? 1 : 0;
    else if (byte === OPEN_BRACKET || byte === OPEN_BRACE) depth++;
    else if (
      byte === COMMA ? depth === 1 : (byte === CLOSE_BRACKET || byte === CLOSE_BRACE) && --depth === 0
    ) {
      onPart(scan.partStart, offset);
      scan.partStart = offset + 1;
    }
  }
  scan.offset = offset;
  scan.depth = depth;
  scan.inString = inString;
}

/** Reports the range of each comma-separated part of an object or an array. */
function* split(json: Buffer, opening: '{' | '[', onPart: OnPart): Work<void> {
  const offset = json.subarray(0, HEAD_BYTES).indexOf(opening) + 1;
  if (offset === 0) throw new SyntaxError(`Expected ${opening} in JSON`);
  const scan = { offset, partStart: offset, depth: 1, inString: false };
  while (scan.depth > 0) {
    if (scan.offset >= json.length) throw new SyntaxError('Unexpected end of JSON');
    scanStep(json, scan, onPart);
    yield;
  }
}

/** The JSON text of those of an object's `keys` that it has and that are not null. */
export function* members<Key extends string>(
  json: Buffer,
  keys: readonly Key[],
): Work<Partial<Record<Key, Buffer>>> {
  const found: Partial<Record<Key, Buffer>> = {};
  yield* split(json, '{', (start, end) => {
    const head = json.toString('latin1', start, Math.min(end, start + HEAD_BYTES));
    const [prefix = '', name, isNull] = /^\s*"(\w+)"\s*:\s*(null)?/.exec(head) ?? [];
    const key = keys.find((wanted) => wanted === name);
    if (key && !isNull) found[key] = json.subarray(start + prefix.length, end);
  });
  return found;
}

export interface JsonArray {
  json: Buffer;
  /** Where each element begins, and then one more: an element ends a byte before the next. */
  starts: Uint32Array;
}

export function* indexArray(json: Buffer): Work<JsonArray> {
  let count = 0;
  yield* split(json, '[', () => count++);
  if (count > MAX_ELEMENTS) throw new TooLarge(`A JSON array has over ${MAX_ELEMENTS} elements`);
  const starts = new Uint32Array(count + 1);
  let index = 0;
  yield* split(json, '[', (start, end) => {
    starts[index++] = start;
    starts[index] = end + 1;
  });
  return { json, starts };
}

export function elementAt({ json, starts }: JsonArray, index: number): Buffer | undefined {
  return index >= 0 && index < starts.length - 1
    ? json.subarray(starts[index], starts[index + 1] - 1)
    : undefined;
}

/** Undefined unless the text is a string of a size fit for a name or a path. */
export function shortString(json: Buffer | undefined): string | undefined {
  const text = json && json.length <= MAX_VALUE_BYTES ? json.toString().trim() : '';
  return text.startsWith('"') ? JSON.parse(text) : undefined;
}
