// How `loopscope explain` and its script talk. The script's stdout and stderr are one file, so that
// file's size says who printed what. The trace is a second file, of JSON lines, written as things
// happen so that it survives SIGKILL.
import type { Frame, Phase, Resource } from '../index.js';
import type { Kind } from '../model/explanation.js';

export const EXPLAIN_VARIABLE = 'LOOPSCOPE_EXPLAIN';

/** After this many of the script's microtasks in a row, the rest of them become one step. */
export const MICROTASKS_TRACED = 200;
/** That step is starvation once it has lasted this long. */
export const STARVED_AFTER = 1000;

export interface TraceSettings {
  file: string;
  limit: number;
  /** As it was before the preload was added. */
  nodeOptions: string | undefined;
}

/** A callback that has been scheduled. */
export interface Task {
  kind: Kind;
  /** The `async_hooks` type of I/O, or the name of a process event. */
  resource?: string;
  /** The script's line that led to it, at whatever remove. */
  frame: Frame | null;
  /** Whether that line asked for this very callback. */
  direct: boolean;
  scheduled: number;
}

export interface Mark {
  time: number;
  /** Bytes of output so far. */
  printed: number;
}

/** What was seen of a callback while it ran. */
export interface Findings {
  /** The script's code was on the stack when something was scheduled. */
  ranScript?: boolean;
  /** Node started more I/O by itself, as when `readFile` goes on from open to read. */
  handedOn?: boolean;
  /** How many microtasks the step stands for. */
  count?: number;
  error?: string;
}

export type TraceLine =
  | ({ type: 'begin'; task: Task; phase: Phase; iteration: number } & Mark)
  | ({ type: 'end' } & Findings & Mark)
  | { type: 'timer'; delay: number; due: number }
  | { type: 'poll'; iteration: number; start: number; wait: number }
  | { type: 'resources'; resources: Resource[] }
  | { type: 'origin'; hrtime: number }
  | { type: 'cut'; reason: 'limit' | 'starvation'; waiting: Task[] };
