// The part of a recording that runs inside the program, once in each thread.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import process from 'node:process';
import workerThreads from 'node:worker_threads';
import { type FailureRecord, LOG_SUFFIX, type NameRecord, type RunSettings } from '../../model/recording.js';
import { openStream, type Stream } from '../../monitor/stream.js';
import { workerName } from '../worker-name.js';
import { mapStorage, storageFolder } from './storage.js';

/** A hang that never ends then has a recent stack. */
const HANG_RECORDS_MS = { after: 250, every: 10_000 };

function open(settings: RunSettings, name: string, log: string): Stream {
  const memoryFile = join(storageFolder(settings), `${name}.memory`);
  const stream = openStream({
    stallThreshold: settings.threshold,
    timers: true,
    profile: settings.profile,
    allBusyTime: true,
    hang: HANG_RECORDS_MS,
    file: { ...mapStorage(memoryFile, settings.events), log },
    about: { memoryFile },
  });

  const writeName = (): void =>
    stream.write({
      type: 'name',
      script: process.argv?.[1] ?? '',
      name: workerName(),
    } satisfies NameRecord);
  // A worker learns the name of its script only after the preload.
  if (workerThreads.isMainThread) writeName();
  else process.nextTick(writeName);
  return stream;
}

/** It never throws: the collector is told why the thread is not measured, if it is still there. */
export function record(settings: RunSettings): Stream | undefined {
  const { pid } = process;
  // A long run can use a process id twice.
  const name = `${pid}-${workerThreads.threadId}-${process.hrtime.bigint()}`;
  const log = join(settings.directory, name + LOG_SUFFIX);
  try {
    return open(settings, name, log);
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
