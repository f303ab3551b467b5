// How the agent measures a thread. The addon's own thread writes the records: the loop only times a
// stall, and names the request that each sample was for.
import process from 'node:process';
import { RECORDS_VERSION } from '../model/record.js';
import type { RequestContext } from '../model/stall.js';
import type { GroupSettings } from '../monitor/binding.js';
import type { ContextSource } from '../monitor/contexts.js';
import { Monitor } from '../monitor/monitor.js';
import { Probe } from '../monitor/probe.js';
import { currentThreadId } from '../monitor/thread-id.js';
import type { ThreadFile } from './thread-file.js';

const { stringify } = JSON;

export interface StreamOptions<Store> {
  file: ThreadFile;
  stallThreshold: number;
  timers: boolean;
  /** Sample at the highest rate. */
  profile: boolean;
  /** Write `profile` records, with the samples of all busy time. */
  allBusyTime: boolean;
  /** The longest time between samples, if it is to be less than usual. */
  sampleEvery?: number;
  /** A stretch that lasts gets a `hang` record at `after`, at twice that and so on, but at least `every` ms. */
  hang: { after: number; every: number } | null;
  /** `describe` must not throw. */
  context?: ContextSource<Store> & { describe(store: Store): RequestContext | undefined };
  /** Whether the monitor's listeners want a stall now. The record is written either way. */
  wantsStall?(): boolean;
  /** Added to the start record. */
  about?: object;
  /** False for an agent that is loaded into a running program. */
  isPreloaded: boolean;
  /** Under `register`. */
  group?: GroupSettings;
  /** No collector may be able to find the file any more. It must not throw. */
  onCheck?(): void;
  /** The program is ending. It must not throw. */
  onExit?(): void;
}

export interface Stream {
  /** Stopping it ends the stream. */
  monitor: Monitor<RequestContext>;
  probe: Probe;
  /** Adds a record of the agent's own, on this thread. */
  write(record: { type: string }): void;
  /** Adds a stall's record that an earlier stream of the thread could not get to a collector. */
  carryOver(line: string): void;
  isReachable(): boolean;
}

export function openStream<Store>(options: StreamOptions<Store>): Stream {
  const { file, stallThreshold, timers, profile, allBusyTime, hang, context, onCheck = () => {} } = options;
  const hangAfter = hang?.after ?? Infinity;
  const probe = new Probe(file, options.isPreloaded);
  const monitor = new Monitor<RequestContext>(probe, {
    stallThreshold,
    timers,
    profile,
    context: context as ContextSource | undefined,
    wantsStall: options.wantsStall,
    stream: { hangAfter, allBusyTime, sampleEvery: options.sampleEvery, onExit: options.onExit },
  });
  try {
    file.publish({
      type: 'start',
      version: RECORDS_VERSION,
      pid: process.pid,
      threadId: currentThreadId(),
      node: process.version,
      origin: probe.origin,
      threshold: stallThreshold,
      ...options.about,
    });
    const settings = {
      threshold: stallThreshold,
      hangAfter,
      hangEvery: hang?.every ?? Infinity,
      profile: allBusyTime,
    };
    const obstacle = probe.native.openStream(file.handle, settings, options.group, onCheck);
    if (obstacle) throw new Error(obstacle);
  } catch (error) {
    monitor.stop();
    file.discard();
    throw error;
  }
  return {
    monitor,
    probe,
    write: (record) => probe.native.writeRecord(stringify(record), false),
    carryOver: (line) => probe.native.writeRecord(line, true),
    isReachable: probe.native.isReachable,
  };
}
