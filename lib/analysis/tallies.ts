// Adds up a summary under keys that are the same in every run of a program.

import { win32 } from 'node:path';
import { OTHER_FUNCTIONS } from '../model/busy-rows.js';
import { isNoCode } from '../model/call-tree.js';
import type { CodeCost } from '../model/comparison.js';
import { printable } from '../model/format.js';
import { type Blame, packageOf } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { StallTotals, Summary } from '../model/summary.js';
import { blamesCode, DIAGNOSES, isProgramsFault } from './diagnosis.js';
import { chanceTimeOf } from './noise.js';
import { hasOwnFunction } from './stall-record.js';

export interface Tally extends StallTotals, CodeCost {
  name: string;
  /** `time` without what chance may have added. */
  ownTime: number;
}

export interface Tallies extends Record<'callers' | 'routes' | 'functions', Map<string, Tally>> {
  allCode: Tally;
  /** The busy time of all routes. */
  inRoutes: number;
  /** The part of `allCode` that ran for no route. */
  outsideRoutes: Tally;
}

/** The key of the caller that stands for overload. */
export const OVERLOAD = DIAGNOSES.overload.subject as string;

export const NO_TALLY: Tally = { name: '', count: 0, time: 0, ownTime: 0, busyTime: 0, requests: 0 };

/**
 * What stays the same through an edit, and in another checkout: a function's name and its file within
 * the project. The anonymous functions of a file are one, and so are the functions of a library.
 */
function lastingKey({ caller, culprit }: Blame, directory: string): string | null {
  const frame = caller ?? culprit;
  if (!frame) return null;
  // Windows' rules take both kinds of slash, so runs from two systems compare.
  const file = win32.isAbsolute(frame.file) ? win32.relative(directory, frame.file) : frame.file;
  return (
    packageOf(frame.file) ??
    (frame.file.startsWith('node:') ? frame.file : null) ??
    `${file}\0${frame.function}`
  );
}

/** The first to be added under a key names it. */
function addTo(tallies: Map<string, Tally>, key: string, added: Partial<Tally> & { name: string }): void {
  const tally = tallies.get(key) ?? { ...NO_TALLY, name: added.name };
  for (const field of ['count', 'time', 'ownTime', 'busyTime', 'requests'] as const)
    tally[field] += added[field] ?? 0;
  tallies.set(key, tally);
}

export function talliesOf({ directory, threads, culprits }: Summary): Tallies {
  const [callers, routes, functions] = [new Map(), new Map(), new Map()];
  for (const culprit of culprits.filter(isProgramsFault)) {
    const { blocks: count, total, causes, diagnosis, inWorker, activity } = culprit;
    const name = printable(culprit.name);
    const route = blamesCode(culprit) && !hasOwnFunction(culprit) ? culprit.routes[0]?.route : undefined;
    const nameless = blamesCode(culprit) ? (activity ?? DIAGNOSES[diagnosis].subject ?? '') : OVERLOAD;
    const where = inWorker ? ' in a worker' : '';
    const time = total - causes.suspended;
    const ownTime = time - chanceTimeOf(causes);
    addTo(callers, (route ?? lastingKey(culprit, directory) ?? nameless) + where, {
      name: name + where,
      count,
      time,
      ownTime,
    });
    for (const each of blamesCode(culprit) ? culprit.routes : []) {
      const share = each.time / total;
      addTo(routes, each.route, {
        name: printable(each.route),
        count: each.count,
        time: time * share,
        ownTime: ownTime * share,
      });
    }
  }
  for (const { route, time, requests } of threads.flatMap((thread) => thread.routes))
    addTo(routes, route, { name: printable(route), busyTime: time, requests });
  const code = threads
    .flatMap(({ topFunctions }) => topFunctions)
    .filter(({ culprit }) => !isNoCode(culprit));
  for (const each of code.filter(({ name }) => name !== OTHER_FUNCTIONS))
    addTo(functions, lastingKey(each, directory) as string, {
      name: printable(each.name),
      busyTime: each.time,
    });
  const requests = sum([...routes.values()], (tally) => tally.requests);
  for (const tally of functions.values()) tally.requests = requests;
  const allCode = { ...NO_TALLY, name: 'all code', busyTime: sum(code, ({ time }) => time), requests };
  const inRoutes = sum([...routes.values()], ({ busyTime }) => busyTime);
  const outsideRoutes = { ...allCode, busyTime: Math.max(0, allCode.busyTime - inRoutes) };
  return { callers, routes, functions, allCode, inRoutes, outsideRoutes };
}
