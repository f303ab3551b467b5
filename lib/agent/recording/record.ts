// The part of a recording that runs inside the program, once in each thread.
import { openSync } from 'node:fs';
import { join } from 'node:path';
import { threadId } from 'node:worker_threads';
import { HANG_RECORDS, LOG_SUFFIX, type RunSettings } from '../../collector/run/protocol.js';
import { openStream } from '../../monitor/stream.js';
import { mapStorage, storageFolder } from './storage.js';

export function record(settings: RunSettings): void {
  const { directory, threshold, profile } = settings;
  // A long run can use a process id twice.
  const name = `${process.pid}-${threadId}-${Math.round(Math.random() * 2 ** 40)}`;
  const memoryFile = join(storageFolder(settings), `${name}.memory`);
  const storage = mapStorage(memoryFile, settings.events);
  const stream = openStream({
    stallThreshold: threshold,
    timers: true,
    profile,
    allBusyTime: true,
    hang: HANG_RECORDS,
    file: { ...storage, fd: openSync(join(directory, name + LOG_SUFFIX), 'ax') },
    about: { memoryFile },
  });

  // A worker learns the name of its script only after the preload.
  const logScript = (): void => stream.write({ type: 'script', script: process.argv[1] ?? '' });
  if (threadId === 0) logScript();
  else process.nextTick(logScript);
}
