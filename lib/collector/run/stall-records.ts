import { findCulprit } from '../../analysis/culprit.js';
import { diagnosisOf } from '../../analysis/diagnosis.js';
import { originalFrame } from '../../analysis/source-maps.js';
import { type Frame, isApplicationFrame, isOwnFrame } from '../../model/frame.js';
import { sum } from '../../model/numbers.js';
import { byPhase } from '../../model/phases.js';
import type { Diagnosis, StallRecord } from '../../model/run.js';
import type { HangNotice, StallKind } from '../../model/stall.js';
import type { SharedMemory } from '../../monitor/shared-memory.js';
import type { LoggedStall } from './protocol.js';

// The modules' own top-level code takes much of the rest.
const LOADING_SHARE = 1 / 3;

export interface WeighedStack {
  duration: number;
  stack: Frame[];
}

export interface SampledStall {
  stall: StallRecord;
  samples: WeighedStack[];
}

export function isModuleLoader({ file }: Frame): boolean {
  return file.startsWith('node:internal/modules/');
}

function isInModuleLoader({ stack }: WeighedStack): boolean {
  const innermost = stack.find((frame) => isModuleLoader(frame) || isApplicationFrame(frame));
  return innermost !== undefined && isModuleLoader(innermost);
}

function kindOf(duration: number, samples: WeighedStack[]): StallKind {
  const loading = sum(samples.filter(isInModuleLoader), (sample) => sample.duration);
  return loading > duration * LOADING_SHARE ? 'loading' : 'block';
}

function heaviestStack(samples: WeighedStack[], culprit: Frame | null): Frame[] {
  const isCulprit = ({ file, line }: Frame): boolean => file === culprit?.file && line === culprit.line;
  const guilty = samples.filter(({ stack }) => stack.some(isCulprit));
  const totals = new Map<string, WeighedStack>();
  for (const { duration, stack } of guilty.length > 0 ? guilty : samples) {
    const key = stack.map(({ file, line }) => `${file}:${line}`).join('\0');
    totals.set(key, { stack, duration: duration + (totals.get(key)?.duration ?? 0) });
  }
  totals.delete('');
  return [...totals.values()].sort((a, b) => b.duration - a.duration)[0]?.stack ?? [];
}

function factsFrom(stack: Frame[], duration: number, diagnosis: Diagnosis) {
  return {
    stack,
    diagnosis,
    kind: diagnosis === 'loading' ? ('loading' as const) : ('block' as const),
    caller: stack.find(isOwnFrame) ?? null,
    callbacks: 1,
    longestCallback: duration,
    throttled: 0,
    waitsIn: null,
    starvation: diagnosis === 'starvation',
  };
}

/** `hang` is the last notice from the same stretch. */
export function finishedStall(
  logged: LoggedStall,
  threshold: number,
  hang: HangNotice | undefined,
): SampledStall {
  const { facts } = logged;
  const frames = logged.mapped ? logged.frames : logged.frames.map((frame) => originalFrame(frame));
  const sampled = logged.samples.map(({ duration, stack }) => ({
    duration,
    stack: stack.map((index) => frames[index]),
  }));
  const kind = kindOf(facts.duration, sampled);
  const starvation = hang?.starvation ?? false;
  const diagnosis = diagnosisOf({ ...facts, kind, starvation, unfinished: false }, threshold);
  // Whatever ran while time was taken from the process is not to blame.
  const blameless = facts.culprit === null && (diagnosis === 'descheduled' || diagnosis === 'suspended');
  const samples = blameless ? [] : sampled;
  return {
    stall: {
      ...facts,
      ...factsFrom(heaviestStack(samples, facts.culprit), facts.duration, diagnosis),
      unfinished: false,
    },
    samples,
  };
}

/** The stretch from `start` that a thread was still in at `end`. */
export function unfinishedStall(
  { phase, phaseStart, iteration }: SharedMemory,
  { threadId, start, end }: { threadId: number; start: number; end: number },
  hang: HangNotice | undefined,
): SampledStall {
  const duration = end - start;
  const suspect = findCulprit([{ time: end, duration, late: false, stack: hang?.stack ?? [] }]);
  const stack = hang?.stack?.map((frame) => originalFrame(frame)) ?? [];
  return {
    stall: {
      start,
      duration,
      iteration,
      threadId,
      phase,
      phases: byPhase((each) => (each === phase ? end - phaseStart : 0)),
      cause: 'unknown',
      causes: { cpu: 0, 'sync-wait': 0, gc: 0, descheduled: 0, suspended: 0, unknown: duration },
      ...factsFrom(stack, duration, hang?.starvation ? 'starvation' : 'unknown'),
      culprit: suspect && originalFrame(suspect.frame),
      exact: suspect !== null,
      unfinished: true,
    },
    samples: [{ duration, stack }],
  };
}
