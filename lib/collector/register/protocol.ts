// How the threads under `loopscope/register` and their process's collector talk.
import type { StartRecord, ThreadRecord } from '../../model/record.js';
import type { Endpoint } from '../cluster/protocol.js';

export interface Settings {
  stallThreshold: number;
  hangAfter: number | null;
  /** Stall lines a minute from each thread, and as many hang lines. */
  logLimit: number;
  port: number | null;
  host: string;
  timers: boolean;
  threads: boolean;
  context: boolean;
  /** Who may fetch the profile. */
  profile: 'loopback' | 'public' | 'off';
  lagGauges: boolean;
}

/** The process waits at exit only for a collector that is running, or that has a stall to log. */
export const CollectorState = { starting: 0, awaited: 1, failed: 2 } as const;

export interface CollectorData {
  settings: Settings;
  endpoint: Endpoint | null;
  /** The id of the thread that started it, which names its queue. */
  queue: number;
  /** For `logWithId`; 0 if there is no log. */
  logId: number;
  /** Holds a CollectorState. */
  state: Int32Array;
}

export interface WorkerData extends CollectorData {
  /** The folder of the package's code, whose frames are not the application's. */
  codeDirectory: string;
  addonFile: string;
}

export interface ThreadDetails {
  /** A Worker's `name`, or else empty. */
  name: string;
  timers: boolean;
}

export type ThreadStart = StartRecord & ThreadDetails;

/** `exit` says that the process is about to end. It can come twice. */
export type RegisterRecord = ThreadStart | Exclude<ThreadRecord, StartRecord> | { type: 'exit' };
