// Adds up a summary under keys that are the same in every run of a program.
import { win32 } from 'node:path';
import { printable } from '../model/format.js';
import { type Blame, blameOf, packageOf } from '../model/names.js';
import type { StallTotals, Summary } from '../model/summary.js';
import { DIAGNOSES, isProgramsFault } from './diagnosis.js';
import { chanceTimeOf } from './noise.js';

export interface Tally extends StallTotals {
  name: string;
  /** `time` without what chance may have added. */
  ownTime: number;
  busyTime: number;
}

export type Tallies = Record<'callers' | 'routes' | 'functions', Map<string, Tally>>;

export const NO_TALLY: Tally = { name: '', count: 0, time: 0, ownTime: 0, busyTime: 0 };

/**
 * What stays the same through an edit, and in another checkout: a function's name and its file within
 * the project. The anonymous functions of a file are one, and so are the functions of a library.
 */
function lastingKey({ caller, culprit }: Blame, directory: string): string | null {
  const frame = caller ?? culprit;
  if (!frame) return null;
  // Windows' rules take both kinds of slash, so runs from two systems compare.
  const file = win32.isAbsolute(frame.file) ? win32.relative(directory, frame.file) : frame.file;
  return packageOf(frame.file) ?? `${file}\0${frame.function}`;
}

/** The first to be added under a key names it. */
function addTo(tallies: Map<string, Tally>, key: string, added: Partial<Tally> & { name: string }): void {
  const tally = tallies.get(key) ?? { ...NO_TALLY, name: added.name };
  for (const field of ['count', 'time', 'ownTime', 'busyTime'] as const) tally[field] += added[field] ?? 0;
  tallies.set(key, tally);
}

export function talliesOf({ directory, threads, culprits }: Summary): Tallies {
  const [callers, routes, functions] = [new Map(), new Map(), new Map()];
  for (const culprit of culprits.filter(isProgramsFault)) {
    const { count, total, causes, diagnosis, inWorker } = culprit;
    const name = blameOf(culprit, directory) ?? DIAGNOSES[diagnosis].subject ?? 'Unknown code';
    const where = inWorker ? ' in a worker' : '';
    const time = total - causes.suspended;
    const ownTime = time - chanceTimeOf(causes);
    addTo(callers, (lastingKey(culprit, directory) ?? name) + where, {
      name: name + where,
      count,
      time,
      ownTime,
    });
    for (const each of culprit.routes) {
      const share = each.time / total;
      addTo(routes, each.route, {
        name: printable(each.route),
        count: each.count,
        time: time * share,
        ownTime: ownTime * share,
      });
    }
  }
  for (const thread of threads) {
    for (const { route, time } of thread.routes)
      addTo(routes, route, { name: printable(route), busyTime: time });
    for (const each of thread.threadId === 0 ? thread.topFunctions : [])
      addTo(functions, lastingKey(each, directory) as string, {
        name: printable(each.name),
        busyTime: each.time,
      });
  }
  return { callers, routes, functions };
}
