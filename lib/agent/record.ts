// What `run` and `attach` do in each thread of the program.

import process from 'node:process';
import { type NameRecord, RING_ROWS, type RunSettings } from '../model/recording.js';
import { requestContext } from '../monitor/requests/requests.js';
import { prepareCensus, startCensus } from '../monitor/resources/watch.js';
import { currentThreadId } from '../monitor/thread-id.js';
import { recordAcceptQueue } from './accept-queue.js';
import { watchForCrashes } from './crashes.js';
import { recordHeldUp } from './held-up.js';
import { countRequests } from './request-counts.js';
import { openStream } from './stream.js';
import { createThreadFile, markMissing } from './thread-file.js';
import { workerName } from './worker-name.js';

/** A hang that never ends then has a recent stack. */
const HANG_RECORDS_MS = { after: 250, every: 10_000 };
/** A run of a few seconds then has enough samples to divide its short callbacks. */
const SAMPLE_EVERY_MS = 4;

/** The command has made the folders. */
const asTheyAre = (): void => {};

function open(settings: RunSettings, isPreloaded: boolean): () => void {
  const file = createThreadFile(settings.folders, settings.events ? RING_ROWS : 0, asTheyAre);
  const context = requestContext('unhooked');
  prepareCensus();
  const stream = openStream({
    file,
    stallThreshold: settings.threshold,
    timers: true,
    profile: settings.profile,
    allBusyTime: true,
    sampleEvery: SAMPLE_EVERY_MS,
    hang: HANG_RECORDS_MS,
    context,
    isPreloaded,
    onExit: () => census.flush(),
  });
  const census = startCensus(stream.probe, stream.write);

  const writeName = (): void => {
    const record: NameRecord = { type: 'name', script: process.argv?.[1] ?? '', name: workerName() };
    stream.write(record);
  };
  // A worker learns the name of its script only after the preload.
  if (currentThreadId() === 0) writeName();
  else process.nextTick(writeName);
  for (const start of [countRequests, recordHeldUp, recordAcceptQueue])
    start(context, settings.threshold, stream.write);
  const stopWatching = watchForCrashes(stream.write);
  return () => {
    stopWatching();
    census.stop();
    stream.monitor.stop();
    file.close();
    context.release();
  };
}

/** Returns what stops it. It never throws: the collector is told why the thread is not measured. */
export function record(settings: RunSettings, isPreloaded: boolean): (() => void) | undefined {
  try {
    return open(settings, isPreloaded);
  } catch (error) {
    markMissing(settings.folders, error, asTheyAre);
    return undefined;
  }
}
