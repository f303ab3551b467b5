// The shape that all the JSON lines of `loopscope/register` share.
import process from 'node:process';
import { printable } from '../model/format.js';
import { rounded } from '../model/numbers.js';

/** With its line break, a line is under PIPE_BUF, so that those of several processes never mix. */
const MOST_LINE_BYTES = 4094;
/** The characters that a text keeps and the items that a list keeps, tried in turn until the line fits. */
const CLIPS = [
  [1000, 10],
  [300, 8],
  [160, 4],
  [60, 2],
  [12, 0],
];
const { stringify } = JSON;
// Fake timers may replace Date later.
const { now } = Date;

/** False if the line was dropped. */
export type Log = (line: string) => boolean;

/** Both ends stay, since a path says most at its end. */
function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length / 2)}…${text.slice(-length / 2)}` : text;
}

export function logLine(level: 'info' | 'warn' | 'error', type: string, msg: string, fields = {}): string {
  const all = { level, time: now(), name: 'loopscope', type, msg, pid: process.pid, threadId: 0, ...fields };
  let line = '';
  for (const [characters, items] of CLIPS) {
    line = stringify(all, (_, value) => {
      if (typeof value === 'string') return clip(value, characters);
      if (typeof value === 'number') return rounded(value);
      return Array.isArray(value) ? value.slice(0, items) : value;
    });
    // JSON leaves C1 and bidirectional controls as they are.
    line = printable(line);
    if (Buffer.byteLength(line) <= MOST_LINE_BYTES) break;
  }
  return line;
}

export const warningLine = (msg: string, pid = process.pid): string =>
  logLine('warn', 'warning', msg, { pid });
