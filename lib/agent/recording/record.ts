// The part of a recording that runs inside the program, once in each thread.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import { type FailureRecord, LOG_SUFFIX, type NameRecord, type RunSettings } from '../../model/recording.js';
import { requestContext } from '../../monitor/requests/requests.js';
import { openStream } from '../../monitor/stream.js';
import { currentThreadId } from '../../monitor/thread-id.js';
import { workerName } from '../worker-name.js';
import { mapStorage, storageFolder } from './storage.js';

/** A hang that never ends then has a recent stack. */
const HANG_RECORDS_MS = { after: 250, every: 10_000 };

function open(settings: RunSettings, fileName: string, log: string, name: string): () => void {
  const memoryFile = join(storageFolder(settings), `${fileName}.memory`);
  const storage = mapStorage(memoryFile, settings.events);
  const context = requestContext();
  const stream = openStream({
    stallThreshold: settings.threshold,
    timers: true,
    profile: settings.profile,
    allBusyTime: true,
    hang: HANG_RECORDS_MS,
    context,
    file: { ...storage, log },
    about: { memoryFile },
  });

  const writeName = (): void =>
    stream.write({ type: 'name', script: process.argv?.[1] ?? '', name } satisfies NameRecord);
  // A worker learns the name of its script only after the preload.
  if (currentThreadId() === 0) writeName();
  else process.nextTick(writeName);
  // A signal can end the program before the addon's thread has ever run.
  stream.flush();
  return () => {
    stream.monitor.stop();
    context.release();
  };
}

/** Returns what stops it. It never throws: the collector is told why the thread is not measured. */
export function record(settings: RunSettings, nameOfThread = workerName): (() => void) | undefined {
  const { pid } = process;
  // Threads share a process id, and a long run can use one twice.
  const fileName = `${pid}-${process.hrtime.bigint()}`;
  const log = join(settings.directory, fileName + LOG_SUFFIX);
  try {
    return open(settings, fileName, log, nameOfThread());
  } catch (error) {
    const failure: FailureRecord = { type: 'failure', pid, message: (error as Error).message };
    try {
      appendFileSync(log, `${JSON.stringify(failure)}\n`);
    } catch {
      // The folder is gone when a process outlives the run.
    }
    return undefined;
  }
}
