// Records a thread's resources now and then, and the timers that run very late.
import { type CensusRecord, mapPlaces } from '../../model/census.js';
import { guarded } from '../../model/errors.js';
import { countsByType, RESOURCE_TYPES, type ResourceGroup } from '../../model/resources.js';
import { binding } from '../addon.js';
import type { Probe } from '../probe.js';
import type { Timeout } from '../timers.js';
import { codeOf } from './code.js';
import { listResources } from './list.js';
import { recordedPlace } from './originals.js';
import { type Allowance, kindOf } from './origins.js';
import { openTimerLists, timerListsIfOpen } from './timer-lists.js';

export type Write = (record: CensusRecord) => void;

/** A census comes no sooner than `everyMs` after the last, nor takes more than `share` of the time. */
const IN_PRODUCTION = { everyMs: 1000, share: 0.001, groups: 20 };
/** The history has every change of a young process, and later one for each minute. */
const RECORDS = { everyMs: 2000, shareOfAge: 1 / 50, mostMs: 60_000, repeatMs: 300_000 };
export const MOST_TIMERS = 50_000;
/** In production, naming timers is worth its memory only once there are this many. */
const MANY_TIMERS = 10_000;
const LATE_TIMERS_A_SECOND = 20;
const { stringify } = JSON;
const { max, min } = Math;

export const between = (least: number, value: number, most: number): number => min(most, max(least, value));

/** Lets `atOnce` through, and then one for each `everyMs`. */
export function rationed(now: () => number, atOnce: number, everyMs: number): Allowance {
  let spentUntil = -Infinity;
  return () => {
    const time = now();
    if (spentUntil > time) return false;
    spentUntil = max(spentUntil, time - atOnce * everyMs) + everyMs;
    return true;
  };
}

/** `count` publishes the counts, and `write` writes the list if it has changed or `mustWrite`. */
export function resourceWriter(probe: Probe, groups: number, write: Write) {
  const { layout } = binding();
  const { cells } = probe.memory;
  let written = '';
  return {
    count(): ResourceGroup[] {
      const resources = listResources({ lists: timerListsIfOpen(), mostTimers: MOST_TIMERS });
      cells.set([1, ...countsByType(resources)], layout.resources);
      return resources.slice(0, groups);
    },
    write(resources: ResourceGroup[], mustWrite: boolean): boolean {
      const text = stringify(resources);
      if (text === written && !mustWrite) return false;
      written = text;
      const time = probe.native.sync();
      write({ type: 'resources', time, events: cells[layout.events], resources });
      return true;
    },
  };
}

/** For `register`. Returns what takes a census and plans the next, for when the loop turns by itself. */
export function censusInProduction(probe: Probe, write: Write): () => void {
  const { now, planCensus } = probe.native;
  const { everyMs, share, groups } = IN_PRODUCTION;
  const resources = resourceWriter(probe, groups, write);
  let writtenAt = -Infinity;
  const look = guarded((time: number) => {
    const list = resources.count();
    if (countsByType(list)[RESOURCE_TYPES.indexOf('timer')] >= MANY_TIMERS) openTimerLists();
    const age = time - writtenAt;
    const pause = between(
      RECORDS.everyMs,
      (time - probe.memory.startedAt) * RECORDS.shareOfAge,
      RECORDS.mostMs,
    );
    if (age >= pause && resources.write(list, age >= RECORDS.repeatMs)) writtenAt = time;
  });
  return function take() {
    const began = now();
    look(began);
    planCensus(take, began + max(everyMs, (now() - began) / share), 0);
  };
}

/** For `register`. Of the timers that one block holds up, it writes the first of each callback. */
export function lateTimerWriter(write: Write): (timer: Timeout, due: number, now: number) => void {
  /** By the number of the code. */
  const ranAt: number[] = [];
  let time = 0;
  const mayWrite = rationed(() => time, LATE_TIMERS_A_SECOND, 1000 / LATE_TIMERS_A_SECOND);
  return (timer, due, now) => {
    const { number, name, place, isNodes } = codeOf(timer._onTimeout);
    time = now;
    if (isNodes || ranAt[number] > due || !mayWrite()) return;
    ranAt[number] = now;
    const kind = kindOf(timer) as 'timeout' | 'interval';
    const delay = Math.trunc(timer._idleTimeout);
    write(
      mapPlaces({ type: 'lateTimer', kind, name, place, delay, due, lateness: now - due }, recordedPlace),
    );
  };
}
