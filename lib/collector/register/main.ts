// The main script of the collector's thread. It has a loop and a heap of its own, so it logs and
// answers while the application's loops are stuck, and its work holds none of them up.
import { workerData } from 'node:worker_threads';
import { type Log, warningLine } from '../../exporters/log-line.js';
import { reasonOf } from '../../model/errors.js';
import { openAddon } from '../../monitor/addon.js';
import type { QueuedRecord } from '../../monitor/binding.js';
import { SharedMemory } from '../../monitor/shared-memory.js';
import { PoolWatch } from './pool-watch.js';
import { CollectorState, type RegisterRecord, type WorkerData } from './protocol.js';
import { MeasuredThread } from './thread.js';

const POOL_CHECK_EVERY_MS = 1000;

const { settings, endpoint, queue, logId, state, addonFile } = workerData as WorkerData;
const addon = openAddon(addonFile);
const sink = addon.logWithId(logId);
const log: Log = (line) => sink !== undefined && addon.writeLog(sink, `${line}\n`);

/** By stream, oldest first. */
const threads = new Map<number, MeasuredThread>();
const poolWatch = new PoolWatch(log);
// Loaded only with a port, because node:net takes memory.
const cluster =
  endpoint &&
  new (require('../cluster/join.js') as typeof import('../cluster/join.js')).Cluster(endpoint, settings, log);
let hasWarned = false;

/** All threads share the pool, so one of them speaks for it. */
function checkPool(): void {
  const [oldest] = threads.values();
  if (oldest && settings.logLimit > 0) poolWatch.check(oldest.snapshot(), oldest.memory.poolWork);
}

function handle({ stream, record: text, counters }: QueuedRecord): void {
  const record: RegisterRecord = JSON.parse(text);
  const thread = threads.get(stream);
  if (record.type === 'start') {
    const memory = new SharedMemory(addon.layout, new Float64Array(counters as ArrayBuffer));
    const started = new MeasuredThread(record, memory, settings, log);
    threads.set(stream, started);
    cluster?.addThread(started);
  } else if (record.type === 'exit') {
    checkPool();
    for (const each of threads.values()) each.incidents.endPeriod();
    cluster?.report();
  } else if (record.type === 'end') {
    threads.delete(stream);
    thread?.end(record.time);
    if (thread) cluster?.removeThread(thread);
  } else {
    const samples = thread?.add(record);
    if (thread && record.type === 'profile') cluster?.profile.add(thread.threadId, samples ?? []);
  }
}

function handleRecords(): void {
  for (const record of addon.takeRecords(queue)) {
    try {
      handle(record);
    } catch (error) {
      if (!hasWarned)
        hasWarned = log(warningLine(`A record could not be read, and is left out. ${reasonOf(error)}`));
    }
  }
  addon.acknowledgeRecords(queue);
}

// Node ignores what an addon's callback throws, and the process would then wait for nothing at exit.
addon.listenForRecords(queue, () => process.nextTick(handleRecords));
setInterval(checkPool, POOL_CHECK_EVERY_MS);
Atomics.store(state, 0, CollectorState.awaited);
