// How every mode of the agent starts. Whatever goes wrong here, the application runs on.
import { writeSync } from 'node:fs';
import process from 'node:process';
import { guarded, reasonOf } from '../model/errors.js';
import { tryBinding } from '../monitor/addon.js';

export const STDERR = 2;
const FLUSH_TIMEOUT_MS = 100;

export const quietly = (work: () => void): void => guarded(work)();

/** A worker's JavaScript can outlast the addon's functions by a moment. What fails then is no loss. */
export function isTerminated(): boolean {
  const addon = tryBinding();
  return !(addon instanceof Error || addon.isRunning?.());
}

/** For start-up only: later, descriptor 2 may stand for another file. */
export function printAtStartUp(line: string, fd = STDERR): void {
  quietly(() => {
    const addon = tryBinding();
    if (!(addon instanceof Error)) {
      const log = addon.openLog(fd);
      if (log && addon.writeLog(log, `${line}\n`)) return addon.flushLog(log, FLUSH_TIMEOUT_MS);
    }
    writeSync(fd, `${line}\n`);
  });
}

/** Runs `start` once in a thread, however many flags or copies of the package ask for the mode. */
export function startAgent(mode: string, start: () => void, wordFailure: (reason: string) => string): void {
  try {
    const started = Symbol.for(`loopscope.${mode}`);
    if (Reflect.has(process, started)) return;
    Reflect.defineProperty(process, started, { value: true });
    start();
  } catch (error) {
    if (!isTerminated()) printAtStartUp(wordFailure(reasonOf(error)));
  }
}
