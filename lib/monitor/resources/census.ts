// Records a thread's resources now and then, and under `run` and `attach` its timers by their code.
import { type CensusRecord, mapPlaces } from '../../model/census.js';
import {
  countsByType,
  plainResource,
  RESOURCE_TYPES,
  type Resource,
  type ResourceGroup,
} from '../../model/resources.js';
import { binding } from '../addon.js';
import type { Probe } from '../probe.js';
import { observeTimers, type Timeout, whyNoTimers } from '../timers.js';
import { codeOf, currentFrames } from './code.js';
import { countImmediates } from './immediates.js';
import { listResources } from './list.js';
import { recordedPlace } from './originals.js';
import { type Allowance, kindOf, trackOrigins, upTo } from './origins.js';
import { watchProcessEvents } from './process-events.js';
import { TimerAccount } from './timer-account.js';
import { openTimerLists, timerListsIfOpen } from './timer-lists.js';

type Write = (record: CensusRecord) => void;

/** A census comes no sooner than `everyMs` after the last, nor takes more than `share` of the time. */
const WATCHED = { everyMs: 100, shareOfAge: 1 / 50, mostMs: 1000, share: 0.02, groups: 50 };
const IN_PRODUCTION = { everyMs: 1000, share: 0.001, groups: 20 };
/** The history has every change of a young process, and later one for each minute. */
const RECORDS = { everyMs: 2000, shareOfAge: 1 / 50, mostMs: 60_000, repeatMs: 300_000 };
const MOST_TIMERS = 50_000;
/** In production, naming timers is worth its memory only once there are this many. */
const MANY_TIMERS = 10_000;
/** A stack takes about 20 µs. */
const STACKS = { atOnce: 500, everyMs: 5 };
const LATE_TIMERS_A_SECOND = 20;
const { stringify } = JSON;
const { max, min } = Math;

const between = (least: number, value: number, most: number): number => min(most, max(least, value));

function guarded<Args extends unknown[]>(work: (...args: Args) => void): (...args: Args) => void {
  return (...args) => {
    try {
      work(...args);
    } catch {
      // The program has broken a built-in.
    }
  };
}

/** Lets `atOnce` through, and then one for each `everyMs`. */
function rationed(now: () => number, atOnce: number, everyMs: number): Allowance {
  let spentUntil = -Infinity;
  return () => {
    const time = now();
    if (spentUntil > time) return false;
    spentUntil = max(spentUntil, time - atOnce * everyMs) + everyMs;
    return true;
  };
}

/** Returns what publishes the counts, and writes the list if it has changed or `mustWrite`. */
function resourceWriter(probe: Probe, groups: number, write: Write) {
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

export interface Census {
  /** Writes what has changed since the last census. */
  flush(): void;
  stop(): void;
}

/** Does the slow first steps, before the thread is measured. */
export const prepareCensus = guarded(() => {
  listResources({ lists: openTimerLists(), mostTimers: 1 });
  currentFrames();
});

/** For `run` and `attach`. The loop is woken if it falls quiet between two censuses. */
export function startCensus(probe: Probe, writeAsItIs: Write): Census {
  const { now, planCensus } = probe.native;
  const write: Write = (record) => writeAsItIs(mapPlaces(record, recordedPlace));
  const resources = resourceWriter(probe, WATCHED.groups, write);
  const account = new TimerAccount(probe);
  const immediates = countImmediates();
  const events = watchProcessEvents({
    now,
    onExceptions: write,
    onOverflow: (delay, stackOf) => account.noteOverflow(delay, stackOf),
  });
  const stops = [
    immediates.stop,
    events.stop,
    trackOrigins(
      () => rationed(now, STACKS.atOnce, STACKS.everyMs),
      (origin, timer) => account.noteMade(origin, timer),
    ),
  ];
  if (whyNoTimers() === undefined) stops.push(observeTimers(account));
  let immediatesWritten = '[]';

  const flush = guarded(() => {
    events.flush();
    const [timers, totals] = [account.takeChanges(), immediates.totals()];
    if (timers.length === 0 && stringify(totals) === immediatesWritten) return;
    immediatesWritten = stringify(totals);
    write({ type: 'timers', timers, immediates: totals });
  });
  const look = guarded(() => {
    resources.write(resources.count(), false);
    flush();
  });
  function take(): void {
    const began = now();
    look();
    const ended = now();
    const byAge = (ended - probe.memory.startedAt) * WATCHED.shareOfAge;
    const pause = between(WATCHED.everyMs, max(byAge, (ended - began) / WATCHED.share), WATCHED.mostMs);
    planCensus(take, ended + pause, 1);
  }
  planCensus(take, 0, 1);
  return {
    flush,
    stop() {
      flush();
      for (const stop of stops.splice(0)) stop();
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

/** For `explain`. Returns what passes on the resources, if they have changed. */
export function watchResources(onChange: (resources: Resource[]) => void): () => void {
  const lists = openTimerLists();
  trackOrigins(() => upTo(STACKS.atOnce));
  let written = '[]';
  return guarded(() => {
    const resources = listResources({ lists, mostTimers: MOST_TIMERS })
      .slice(0, WATCHED.groups)
      .map(plainResource);
    if (stringify(resources) === written) return;
    written = stringify(resources);
    onChange(resources.map((each) => ({ ...each, place: each.place && recordedPlace(each.place) })));
  });
}
