// What the reports call files, frames and threads.
import { isAbsolute, relative } from 'node:path';
import { formatFrame, printable } from './format.js';
import type { Frame } from './frame.js';
import type { ThreadName } from './run.js';

/** Relative to `directory`, for a file under it. */
export function shortPath(file: string, directory: string = process.cwd()): string {
  const short = isAbsolute(file) ? relative(directory, file) : file;
  return short.startsWith('..') ? file : short;
}

export function shortFrame(frame: Frame, directory: string): string {
  return formatFrame({ ...frame, file: shortPath(frame.file, directory) });
}

export function scriptName({ script }: ThreadName, directory: string): string {
  return printable(shortPath(script, directory)) || 'node';
}

export function threadIds({ pid, threadId }: Pick<ThreadName, 'pid' | 'threadId'>): string {
  return threadId === 0 ? `pid ${pid}` : `pid ${pid}, worker ${threadId}`;
}
