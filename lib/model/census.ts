// What a thread records of its timers and resources, and what a summary makes of that.
import type { Frame } from './frame.js';
import type { ResourceGroup } from './resources.js';

/** A callback, and the line that scheduled it or else its own. */
export interface Scheduled {
  /** Empty if the callback has none. */
  name: string;
  place: Frame | null;
}

/** The timers that one line makes for one callback. */
export interface TimerFigures extends Scheduled {
  kind: 'timeout' | 'interval';
  /** The shortest and the longest, as Node uses them. */
  delay: number;
  longestDelay: number;
  /** The delay that was asked for, if it was too long for Node, which made it 1 ms. */
  overflowed: number | null;
  made: number;
  runs: number;
  /** In its callback, with the microtasks after it. */
  time: number;
  worstLateness: number;
}

export interface TimerTotals extends TimerFigures {
  id: number;
  totalLateness: number;
  /** When the latest of them was due. */
  worstDue: number;
  /** For how long timers ran while that one waited, and the id of those that ran longest. */
  behind: { id: number; time: number } | null;
}

export interface ImmediateTotals extends Scheduled {
  /** Exact in their sum, and divided among them by samples. */
  runs: number;
}

/** So far. It has the timers that have changed since the last such record, and all immediates. */
export interface TimersRecord {
  type: 'timers';
  timers: TimerTotals[];
  immediates: ImmediateTotals[];
}

/** Written when they have changed. */
export interface ResourcesRecord {
  type: 'resources';
  time: number;
  /** The I/O events that the loop has had. */
  events: number;
  resources: ResourceGroup[];
}

/** Uncaught exceptions that a listener handled. `name` and `place` are the listener's. */
export interface Exceptions extends Scheduled {
  count: number;
  /** The code, or else the message, of a recent one. */
  error: string;
  /** From the first to the last. */
  duration: number;
}

/** So far. It may be up to 10% behind. */
export interface ExceptionsRecord extends Exceptions {
  type: 'exceptions';
}

/** Under `register`, for a timer that ran over a second late. */
export interface LateTimerRecord extends Scheduled, Pick<TimerFigures, 'kind' | 'delay'> {
  type: 'lateTimer';
  due: number;
  lateness: number;
}

export type CensusRecord = TimersRecord | ResourcesRecord | ExceptionsRecord | LateTimerRecord;

export interface TimerSummary extends TimerFigures {
  /** At the end, and at most. */
  alive: number;
  mostAlive: number;
  meanLateness: number;
  /** From a history, which knows only the runs that were over a second late. */
  onlyLate?: true;
  /** What ran for most of its worst lateness, and for how long of that. Null if nothing did. */
  behind: { what: 'block' | 'timers'; name: string; time: number } | null;
}

/** Resources whose number rose steadily, from when they first appeared. */
export interface Growth extends Pick<ResourceGroup, 'type' | 'detail' | 'place'> {
  from: number;
  to: number;
  duration: number;
  /** Intervals; connections that clients opened; or neither. */
  of: 'intervals' | 'connections' | null;
}

export interface CensusSummary {
  /** Most time first. */
  timers: TimerSummary[];
  /** Most runs first. */
  immediates: ImmediateTotals[];
  exceptions: Exceptions | null;
  /** When the program was stopped or the recording ended. Null if the thread ended by itself, or was stuck. */
  resources: ResourceGroup[] | null;
  growth: Growth[];
}

export const EMPTY_CENSUS: CensusSummary = {
  timers: [],
  immediates: [],
  exceptions: null,
  resources: null,
  growth: [],
};

/** The command stopped the program, or passed a signal on to it. */
export interface Stop {
  reason: 'timeout' | 'interrupt';
  /** From the start of the run. */
  at: number;
}

/** The record with each of its places mapped. */
export function mapPlaces<Record extends CensusRecord>(record: Record, map: (place: Frame) => Frame): Record {
  const mapped = <Placed extends object>(placed: Placed): Placed =>
    'place' in placed && placed.place ? { ...placed, place: map(placed.place as Frame) } : placed;
  const fields = Object.entries(record).map(([key, value]) => [
    key,
    Array.isArray(value) ? value.map(mapped) : value,
  ]);
  return mapped(Object.fromEntries(fields));
}

export const isCensusRecord = (record: { type: string }): record is CensusRecord =>
  ['timers', 'resources', 'exceptions', 'lateTimer'].includes(record.type);
