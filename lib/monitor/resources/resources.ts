// What a monitor takes from this folder, which is compiled only when it is first needed.
import type { NamedTimerEvent, TimerEvent } from '../../model/events.js';
import type { Frame } from '../../model/frame.js';
import { countsByType } from '../../model/resources.js';
import { codeOf, codes } from './code.js';
import { listResources } from './list.js';
import { originalPlace } from './originals.js';
import { timerListsIfOpen } from './timer-lists.js';

export { censusInProduction, lateTimerWriter } from './census.js';
export { currentResources } from './list.js';

/** Of those that keep the loop alive, in the order of RESOURCE_TYPES. */
export const currentCounts = (): number[] =>
  countsByType(listResources({ lists: timerListsIfOpen(), mostTimers: 1000 }));

export function numberOfCallback(callback: unknown): number {
  try {
    return codeOf(callback).number;
  } catch {
    // The program has broken a built-in, and its timer must still run.
    return 0;
  }
}

/** By the number of the code. */
const originals: (Frame | null)[] = [];

export function withCallback(event: TimerEvent, callback: number): NamedTimerEvent {
  const { name, place } = codes[callback];
  originals[callback] ??= place && Object.freeze(originalPlace(place));
  const { kind, delay, due, lateness, iteration } = event;
  return {
    kind,
    delay,
    due,
    lateness,
    iteration,
    name: originals[callback]?.function || name,
    place: originals[callback],
  };
}
