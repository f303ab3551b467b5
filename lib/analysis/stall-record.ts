// Makes the stored stall of an analysed one.
import { basename } from 'node:path';
import { printable } from '../model/format.js';
import { blameOf, routeOf } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { RequestContext, StallFacts } from '../model/stall.js';
import type { StallRecord, StallTotals, Summary } from '../model/summary.js';
import { blamedFrame, blamesCode, DIAGNOSES, diagnosisOf, failsGate, isThrottled } from './diagnosis.js';

/** Who or what to name for a stall, in a word or a few. */
export function subjectOf(stall: Omit<StallRecord, 'name'>): string {
  const { diagnosis, phase, context } = stall;
  const frame = blamedFrame(stall);
  if (frame) return printable(frame.function || routeOf(context) || `${basename(frame.file)}:${frame.line}`);
  if (diagnosis === 'descheduled' && isThrottled(stall)) return "The container's CPU limit";
  return DIAGNOSES[diagnosis].subject ?? `Code in the ${phase} phase`;
}

export function stallRecordOf(
  facts: StallFacts<RequestContext>,
  { threshold, directory }: Pick<Summary, 'threshold' | 'directory'>,
): StallRecord {
  const stall = { ...facts, diagnosis: diagnosisOf(facts, threshold) };
  return { ...stall, name: (blamesCode(stall) && blameOf(stall, directory)) || subjectOf(stall) };
}

/** Those that fail a gate, without the time for which the whole process was paused. */
export function faultsAmong(stalls: readonly StallRecord[], threshold: number): StallTotals {
  const faults = stalls.filter((stall) => failsGate(stall, threshold));
  return { count: faults.length, time: sum(faults, ({ duration, causes }) => duration - causes.suspended) };
}
