// Makes the stored stall of an analysed one, and divides it among those who are charged for it.

import { basename } from 'node:path';
import { byName } from '../model/counters.js';
import { printable } from '../model/format.js';
import { blameOf, packageOf, routeOf } from '../model/names.js';
import { largest, sum } from '../model/numbers.js';
import { byPhase } from '../model/phases.js';
import { CAUSES, type Cause, type Charge, type RequestContext, type StallFacts } from '../model/stall.js';
import type { BlockRecord, StallRecord, StallTotals, Summary } from '../model/summary.js';
import {
  blamedFrame,
  blamesCode,
  DIAGNOSES,
  diagnosisOf,
  failsGate,
  isFault,
  isProgramsFault,
  isThrottled,
} from './diagnosis.js';
import type { StallPart } from './held-up.js';
import { incidentsOf } from './stall.js';

type Setting = Pick<Summary, 'threshold' | 'directory'>;
type Unnamed = Omit<BlockRecord, 'name'>;

/** Whether a function of the user's own has most of the time, itself or in what it calls. */
export function hasOwnFunction({
  caller,
  culprit,
  exact,
}: Pick<Charge, 'caller' | 'culprit' | 'exact'>): boolean {
  return caller !== null && (exact || caller.file !== culprit?.file);
}

/** Who or what to name, in a word or a few. */
export function subjectOf(charge: Unnamed): string {
  const { diagnosis, phase, context, activity } = charge;
  const frame = blamedFrame(charge);
  if (frame) return printable(frame.function || routeOf(context) || `${basename(frame.file)}:${frame.line}`);
  if (diagnosis === 'descheduled' && isThrottled(charge)) return "The container's CPU limit";
  const { subject = `Code in the ${phase} phase` } = DIAGNOSES[diagnosis];
  if (!activity || !isProgramsFault(charge)) return subject;
  return printable(
    blamesCode(charge) ? activity[0].toUpperCase() + activity.slice(1) : `${subject} (${activity})`,
  );
}

/** Leads with what the samples share: the user's function, or else the route, the package or the activity. */
function nameOf(charge: Unnamed, directory: string): string {
  if (!blamesCode(charge)) return subjectOf(charge);
  const { caller, culprit, exact, context, activity } = charge;
  const library = culprit && !exact ? packageOf(culprit.file) : null;
  // One function among many would only mislead.
  const blame = { caller, context, culprit: culprit && library ? { ...culprit, function: '' } : culprit };
  const route = routeOf(context);
  if (route === null || hasOwnFunction(charge))
    return (library && !caller ? printable(library) : blameOf(blame, directory)) ?? subjectOf(charge);
  if (caller) return `${printable(route)} via ${blameOf({ caller, culprit }, directory)} and others`;
  const via = library ?? (culprit && `${packageOf(culprit.file) ?? ''} ${culprit.function}`.trim());
  return printable(route + (via ? ` via ${via}` : activity ? ` (${activity})` : ''));
}

function recordOf<Facts extends Charge<RequestContext>>(facts: Facts, isRead: boolean, setting: Setting) {
  const charge = { ...facts, diagnosis: diagnosisOf({ ...facts, isRead }, setting.threshold) };
  return { ...charge, name: nameOf(charge, setting.directory) };
}

export function stallRecordOf(facts: StallFacts<RequestContext>, setting: Setting): StallRecord {
  // Only a read from one socket makes a block of several callbacks.
  const blocks = facts.blocks.map((block) => recordOf(block, block.callbacks > 1, setting));
  const isRead = blocks.find(({ kind }) => kind === 'block')?.diagnosis === 'large-read';
  return { ...recordOf(facts, isRead, setting), blocks };
}

/** The time of a stall that is in none of `blocks`, by cause. */
export function causesOutside(stall: StallRecord, blocks: readonly BlockRecord[]): Record<Cause, number> {
  const left = (cause: Cause): number =>
    Math.max(0, stall.causes[cause] - sum(blocks, ({ causes }) => causes[cause]));
  const time = Math.max(0, stall.duration - sum(blocks, ({ duration }) => duration));
  // A block's clocks are read apart from the stall's, so the differences need not add up to the time.
  const scale = time / sum(CAUSES, left);
  return byName(CAUSES, (cause) => left(cause) && left(cause) * scale);
}

/**
 * Each part of a stall that is charged by itself, as if it had been a stall of its own. The short callbacks
 * between the blocks are one part if they add up to the threshold.
 */
export function chargesOf(stall: StallRecord, setting: Setting): (StallRecord & StallPart)[] {
  const long = incidentsOf(stall, setting.threshold) as BlockRecord[];
  if (long[0] === stall) return [stall];
  const isNamed = (block: BlockRecord): boolean => blamedFrame(block) !== null || block.activity !== null;
  const hasFault = long.some(isProgramsFault);
  const charged = stall.blocks.filter((block) => long.includes(block) || (hasFault && isNamed(block)));
  const alone = (part: BlockRecord): StallRecord => ({
    ...stall,
    context: undefined,
    ...part,
    phases: byPhase((phase) => (phase === part.phase ? part.duration : 0)),
    blocks: [],
  });

  const causes = causesOutside(stall, charged);
  const duration = sum(CAUSES, (cause) => causes[cause]);
  if (duration < setting.threshold) return charged.map(alone);
  const nobody = {
    culprit: null,
    caller: null,
    stack: [],
    activity: null,
    waitsIn: null,
    context: undefined,
  };
  const facts = {
    ...stall,
    ...nobody,
    duration,
    causes,
    cause: largest(causes),
    throttled: Math.max(0, stall.throttled - sum(charged, ({ throttled }) => throttled)),
    kind: 'overload' as const,
    callbacks: Math.max(1, stall.callbacks - sum(charged, ({ callbacks }) => callbacks)),
    longestCallback:
      stall.blocks.find((block) => !charged.includes(block))?.duration ?? setting.threshold / 5,
    unfinished: false,
  };
  return [...charged.map(alone), { ...alone(recordOf(facts, false, setting)), isBetween: true }];
}

/** Those that fail a gate, without their excused blocks and the time for which the process was paused. */
export function faultsAmong(stalls: readonly StallRecord[], threshold: number): StallTotals {
  const running = ({ duration, causes }: BlockRecord): number => duration - causes.suspended;
  const faults = stalls.filter((stall) => failsGate(stall, threshold));
  const excused = faults.flatMap(({ blocks }) => blocks).filter((block) => !isFault(block));
  return { count: faults.length, time: sum(faults, running) - sum(excused, running) };
}
