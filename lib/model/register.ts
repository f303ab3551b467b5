// What the processes under `loopscope/register` tell their collector.
import type { ThreadStart } from './recording.js';

/** Holds the collector's CollectorOptions. */
export const COLLECTOR_VARIABLE = 'LOOPSCOPE_COLLECTOR';
/** The file that an application's processes share, in one of its folders. */
export const STATE_FILE = 'state';
/** Locked while a collector runs. It lies beside STATE_FILE. */
export const COLLECTOR_LOCK = 'collector.lock';

export interface Settings {
  stallThreshold: number;
  hangAfter: number | null;
  /** Stall lines a minute from each thread, and as many hang lines. */
  logLimit: number;
  port: number | null;
  host: string;
  timers: boolean;
  threads: boolean;
  /** How many requests are followed across `await`. False if none is named at all. */
  context: 'budget' | 'all' | false;
  /** Who may fetch the profile. */
  profile: 'loopback' | 'public' | 'off';
  lagGauges: boolean;
  /** The full path of LOOPSCOPE_DIR. Null if it is not set, and false if it is `off`. */
  directory: string | null | false;
}

export interface HistoryPlace {
  folder: string;
  /** False for the default folder, which goes at a clean exit. */
  isKept: boolean;
}

export interface ProcessIdentity {
  /** Processes with one key have one name, as a PM2 instance and its replacement do during a reload. */
  key: string;
  role: 'main' | 'worker' | 'child';
  /** A cluster worker's number, and otherwise 1. */
  id: number;
}

export interface RegisteredStart extends ThreadStart {
  /** A Worker's `name`, or else empty. */
  name: string;
  /** Empty for a Worker, and where Node was given no file. */
  script: string;
  directory: string;
  settings: Omit<Settings, 'directory'>;
  /** The folder of its history, if it has one. */
  history?: string;
  /** Whether it writes `profile` records. */
  hasProfile: boolean;
  /** An earlier process has left a history or a thread's file, so a collector is to look how it ended. */
  mayHavePredecessor: boolean;
  /** As in a StartEntry. */
  continues?: number;
  identity: ProcessIdentity;
  /** Thread files. The first whose thread is alive takes this thread's log lines. */
  logs: string[];
}

export interface CollectorOptions {
  folders: string[];
  stateFile: string;
  /** The thread file of the process that started the collector, which ends with it. */
  leader: string;
  leaderPid: number;
  settings: Settings;
  history: HistoryPlace | undefined;
  /** The folder of the package's code, whose frames are not the application's. */
  codeDirectory: string;
  addonFile: string;
}
