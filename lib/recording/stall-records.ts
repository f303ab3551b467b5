import { byPhase } from '../core/phases.js';
import type { SharedMemory } from '../core/shared-memory.js';
import { sum } from '../report/numbers.js';
import type { Diagnosis, StallRecord } from '../report/run.js';
import type { Cause } from '../stalls/causes.js';
import { findCulprit } from '../stalls/culprit.js';
import { type Frame, isApplicationFrame } from '../stalls/frames.js';
import { originalFrame } from '../stalls/source-maps.js';
import type { HangNotice } from '../stalls/stall.js';
import type { LoggedStall, StallFacts } from './protocol.js';

// The modules' own top-level code takes much of the rest.
const LOADING_SHARE = 1 / 3;
const OWN_CAUSES: Cause[] = ['cpu', 'sync-wait', 'gc', 'unknown'];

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

/** A busy host is the diagnosis only for a stretch that would have been no stall on a quiet one. */
function causeToFix({ cause, causes, duration }: StallFacts, threshold: number): Cause {
  if (cause !== 'descheduled' || duration - causes.descheduled - causes.suspended < threshold) return cause;
  return OWN_CAUSES.reduce((most, each) => (causes[each] > causes[most] ? each : most));
}

function diagnose(cause: Cause, duration: number, samples: WeighedStack[], hang?: HangNotice): Diagnosis {
  if (cause === 'suspended') return cause;
  const loading = sum(samples.filter(isInModuleLoader), (sample) => sample.duration);
  if (loading > duration * LOADING_SHARE) return 'loading';
  return hang?.starvation && cause === 'cpu' ? 'starvation' : cause;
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

/** `hang` is the last notice from the same stretch. */
export function finishedStall(
  logged: LoggedStall,
  threshold: number,
  hang: HangNotice | undefined,
): SampledStall {
  const { facts } = logged;
  const frames = logged.mapped ? logged.frames : logged.frames.map(originalFrame);
  const sampled = logged.samples.map(({ duration, stack }) => ({
    duration,
    stack: stack.map((index) => frames[index]),
  }));
  const diagnosis = diagnose(causeToFix(facts, threshold), facts.duration, sampled, hang);
  // Whatever ran while time was taken from the process is not to blame.
  const blameless = facts.culprit === null && (diagnosis === 'descheduled' || diagnosis === 'suspended');
  const samples = blameless ? [] : sampled;
  return {
    stall: { ...facts, diagnosis, stack: heaviestStack(samples, facts.culprit), unfinished: false },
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
  const stack = hang?.stack?.map(originalFrame) ?? [];
  return {
    stall: {
      start,
      duration,
      iteration,
      threadId,
      phase,
      phases: byPhase((each) => (each === phase ? end - phaseStart : 0)),
      cause: 'unknown',
      causes: { unknown: duration },
      diagnosis: hang?.starvation ? 'starvation' : 'unknown',
      culprit: suspect && originalFrame(suspect.frame),
      exact: suspect !== null,
      stack,
      unfinished: true,
    },
    samples: [{ duration, stack }],
  };
}
