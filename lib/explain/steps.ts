// Turns the lines of a trace into steps, each with its share of the output.

import type { Frame, Resource } from '../index.js';
import { type Callback, isMicrotask, type Step, type Wait } from '../model/explanation.js';
import { JsonLines } from '../model/json-lines.js';
import { readSource, splitLines } from '../source-maps/source-files.js';
import { originalFrame } from '../source-maps/source-maps.js';
import { outputLines, type Remains } from './launch.js';
import type { Findings, Task, TraceLine } from './protocol.js';

const LONGEST_SOURCE = 200;

/** A step, with the evidence of whose it is. */
export interface Traced extends Pick<Findings, 'ranScript' | 'handedOn'> {
  step: Step;
  direct: boolean;
}

export interface Trace {
  traced: Traced[];
  waits: Wait[];
  /** As of the last poll. */
  resources: Resource[];
  cut: Extract<TraceLine, { type: 'cut' }> | undefined;
}

export function callbackOf({ kind, frame }: Task): Callback {
  const original = frame && originalFrame(frame);
  if (!original) return { kind, site: null };
  const { file, line, column, mapFailure } = original;
  return { kind, site: `${file}:${line}:${column}`, ...(mapFailure && { mapFailure }) };
}

function sourceReader(): (frame: Frame) => string | null {
  const files = new Map<string, string[]>();
  return (frame) => {
    const { file, line } = originalFrame(frame);
    try {
      if (!files.has(file)) files.set(file, splitLines(readSource(file)));
    } catch {
      files.set(file, []);
    }
    return files.get(file)?.[line - 1]?.trim().slice(0, LONGEST_SOURCE) ?? null;
  };
}

export function readTrace({ trace, output, endedAt }: Remains): Trace {
  const result: Trace = { traced: [], waits: [], resources: [], cut: undefined };
  const { traced } = result;
  const sourceAt = sourceReader();
  let open: Traced | undefined;
  let parent: Step | undefined;
  let printed = 0;
  let end = 0;

  function takeOutput(upTo: number): string[] {
    const lines = outputLines(output.subarray(printed, upTo));
    printed = upTo;
    return lines;
  }

  function add(task: Task, { iteration, phase }: Pick<Step, 'iteration' | 'phase'>, start: number): Traced {
    const follows = isMicrotask(task) && parent?.iteration === iteration && parent.phase === phase;
    const step: Step = {
      id: traced.length,
      iteration,
      phase,
      ...callbackOf(task),
      ...(task.kind === 'io' && phase === 'close' && { kind: 'close' }),
      resource: task.resource,
      source: task.frame && sourceAt(task.frame),
      scheduled: task.scheduled,
      start,
      duration: 0,
      output: [],
      parent: follows ? (parent as Step).id : null,
      internal: false,
    };
    if (!follows && task.kind !== 'other') parent = step;
    traced.push({ step, direct: task.direct });
    return traced[step.id];
  }

  /** From a child process, say, or Node's report of a fatal error. */
  function addStrayOutput(upTo: number, place: Pick<Step, 'iteration' | 'phase'>, time: number): void {
    if (upTo <= printed) return;
    const task: Task = { kind: 'other', frame: null, direct: false, scheduled: time };
    add(task, place, time).step.output = takeOutput(upTo);
  }

  for (const line of new JsonLines<TraceLine>().push(trace)) {
    if (line.type === 'origin') {
      end = endedAt - line.hrtime;
    } else if (line.type === 'begin') {
      addStrayOutput(line.printed, line, line.time);
      open = add(line.task, line, line.time);
    } else if (line.type === 'timer' && open) {
      Object.assign(open.step, { delay: line.delay, lateness: open.step.start - line.due });
    } else if (line.type === 'end' && open) {
      const { time, count, error, ranScript, handedOn } = line;
      Object.assign(open, { ranScript, handedOn });
      Object.assign(open.step, {
        duration: time - open.step.start,
        output: takeOutput(line.printed),
        count,
        error,
      });
      open = undefined;
    } else if (line.type === 'poll') {
      result.waits.push({ iteration: line.iteration, start: line.start, duration: line.wait });
    } else if (line.type === 'resources') {
      result.resources = line.resources;
    } else if (line.type === 'cut') {
      result.cut = line;
    }
  }

  if (open) {
    const duration = end - open.step.start;
    Object.assign(open.step, { duration, output: takeOutput(output.length), unfinished: true });
  }
  const iteration = Math.max(traced.at(-1)?.step.iteration ?? 0, result.waits.at(-1)?.iteration ?? 0);
  addStrayOutput(output.length, { iteration, phase: 'exit' }, end);
  return result;
}
