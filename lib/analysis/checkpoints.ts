import { type Frame, isApplicationFrame, LINE_BREAK } from '../model/frame.js';
import type { RawSample } from '../monitor/binding.js';
import { Cache } from './cache.js';

/**
 * V8 serves an interrupt in only three kinds of place: on entry to a function, at the end of a
 * loop's body, and inside the few built-in calls that look for one, such as JSON.stringify.
 */
export type Checkpoint = 'entry' | 'loop' | 'call';

const LONGEST_NAME = 80;
const LONGEST_LOOP = 2000;
const lineStartsOf = new Cache<Uint32Array>(8 * 1024 * 1024);

function findLineStarts(source: string): Uint32Array {
  const starts = [0];
  const lineBreak = new RegExp(LINE_BREAK, 'g');
  while (lineBreak.test(source)) starts.push(lineBreak.lastIndex);
  return Uint32Array.from(starts);
}

function offsetOf({ file, line, column }: Frame, source: string): number {
  const key = `${file}\0${source.length}`;
  const lineStarts = lineStartsOf.get(key) ?? findLineStarts(source);
  lineStartsOf.set(key, lineStarts, lineStarts.byteLength);
  return (lineStarts[line - 1] ?? source.length) + column - 1;
}

/** Told from the text at the innermost frame. */
export function checkpointOf({ stack: [top], sources: [source] = [] }: RawSample): Checkpoint {
  if (!top) return 'entry';
  const isWebAssembly = source === undefined;
  if (isWebAssembly) return 'call';
  const offset = offsetOf(top, source);
  const text = source.slice(offset, offset + LONGEST_NAME);
  if (/^(for|while|do)\b/.test(text)) return 'loop';
  // A function begins at its parameters; a script, class or field initializer has none.
  const atParameters = /^(\(|async\b|[\p{ID_Continue}$]+\s*=>)/u.test(text);
  if (atParameters || offset === 0 || text.startsWith('class') || top.function.startsWith('<'))
    return 'entry';
  return /^([\w$]+\s*\(|new\b)/.test(text) ? 'call' : 'loop';
}

/** Whether the application calls the innermost frame from a loop, going by the brackets still open. */
export function isCalledFromLoop({ stack: [, caller], sources: [, source] = [] }: RawSample): boolean {
  if (source === undefined || !isApplicationFrame(caller)) return false;
  const offset = offsetOf(caller, source);
  let outline = source.slice(Math.max(0, offset - LONGEST_LOOP), offset);
  for (let longer = ''; outline !== longer; ) {
    longer = outline;
    outline = outline.replace(/\([^(){}]*\)/g, '§').replace(/\{[^(){}]*\}/g, ';');
  }
  return /\b(do\s*\{|(for|for await|while)\s*§(\s*\{|[^;]*$))/.test(outline);
}
