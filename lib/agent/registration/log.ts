import { writeSync } from 'node:fs';
import { threadId } from 'node:worker_threads';

// Fake timers may replace Date later.
const { now } = Date;

/** Writes one line of JSON that begins like a HangNotice. False if it was lost. */
export function log(level: 'info' | 'warn', type: string, msg: string, fields: object = {}): boolean {
  const line = { level, time: now(), name: 'loopscope', type, msg, pid: process.pid, threadId, ...fields };
  try {
    // Not through process.stderr, whose errors are the application's and which a worker relays late.
    writeSync(2, `${JSON.stringify(line)}\n`);
    return true;
  } catch {
    return false;
  }
}

/** Opening the stream makes a pipe non-blocking: once nobody reads it, lines are lost and nothing hangs. */
export function openStderr(): void {
  void process.stderr;
}

export function warn(msg: string): void {
  log('warn', 'warning', msg);
}

export function reasonOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function warnNotServed(error: unknown): void {
  warn(`/metrics is not served on LOOPSCOPE_PORT: ${reasonOf(error)}`);
}
