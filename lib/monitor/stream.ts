// How the agent measures a thread. The addon's own thread writes the records: the loop only times a
// stall, and names the request that each sample was for.
import process from 'node:process';
import { RECORDS_VERSION, type StartRecord } from '../model/record.js';
import type { RequestContext } from '../model/stall.js';
import { binding } from './addon.js';
import type { ContextSource } from './contexts.js';
import { Monitor } from './monitor.js';
import { Probe, type Storage } from './probe.js';
import { currentThreadId } from './thread-id.js';

const { stringify } = JSON;

export interface StreamOptions<Store> {
  stallThreshold: number;
  timers: boolean;
  /** Sample at the highest rate. */
  profile: boolean;
  /** Write `profile` records, with the samples of all busy time. */
  allBusyTime: boolean;
  /** A stretch that lasts gets a `hang` record at `after`, at twice that and so on, but at least `every` ms. */
  hang: { after: number; every: number } | null;
  /** `describe` must not throw. */
  context?: ContextSource<Store> & { describe(store: Store): RequestContext | undefined };
  /** The stream creates `log`. */
  file?: Storage & { log: string };
  /** Without a file, records and counters go to the collector in this process that listens to this. */
  queue?: number;
  /** Added to the first record. */
  about?: object;
  /** After the program's exit listeners, with all records written. It can come twice, and must not throw. */
  onExit?(): void;
}

export interface Stream {
  /** Stopping it ends the stream. */
  monitor: Monitor<RequestContext>;
  /** Adds a record of the agent's own. It never blocks. */
  write(record: { type: string; [field: string]: unknown }): void;
  /** Hands over what has been written, on this thread. For a start or an exit only, since it can block. */
  flush(): void;
}

export function openStream<Store>(options: StreamOptions<Store>): Stream {
  const { stallThreshold, timers, profile, allBusyTime, hang, context, file, about, onExit } = options;
  const hangAfter = hang?.after ?? Infinity;
  const shared = file ? undefined : binding().shareCounters();
  const probe = new Probe(shared ? { cells: new Float64Array(shared.buffer), ring: null } : file);
  const monitor = new Monitor<RequestContext>(probe, {
    stallThreshold,
    timers,
    profile,
    context: context as ContextSource | undefined,
    stream: { hangAfter, allBusyTime, onExit },
  });
  probe.native.openStream(
    shared?.handle ?? (file?.log as string),
    {
      threshold: stallThreshold,
      hangAfter,
      hangEvery: hang?.every ?? Infinity,
      profile: allBusyTime,
    },
    options.queue,
  );

  const write = (record: object): void => probe.native.writeRecord(stringify(record));
  write({
    type: 'start',
    version: RECORDS_VERSION,
    pid: process.pid,
    threadId: currentThreadId(),
    node: process.version,
    origin: probe.origin,
    threshold: stallThreshold,
    ...about,
  } satisfies StartRecord);
  return { monitor, write, flush: () => probe.native.flushStream() };
}
