// Tells the resources that are made from now on from those that there are already.
import type { Resource } from '../../model/resources.js';
import { currentResources, listResources } from './list.js';
import { openTimerLists } from './timer-lists.js';
import { trackOrigins, upTo } from './tracking.js';

const STACKS_OF_A_CLASS = 10_000;

export interface NewResources {
  list(): Resource[];
  stop(): void;
}

export function watchNewResources(): NewResources {
  const known = new WeakSet<object>();
  const knownCounts = new Map<string, number>();
  listResources({
    lists: openTimerLists(),
    mostTimers: Infinity,
    includes(resource) {
      if (typeof resource === 'object') known.add(resource);
      else knownCounts.set(resource, (knownCounts.get(resource) ?? 0) + 1);
      return false;
    },
  });
  return {
    list() {
      const counts = new Map(knownCounts);
      return currentResources((resource) => {
        if (typeof resource === 'object') return !known.has(resource);
        const left = counts.get(resource) ?? 0;
        counts.set(resource, left - 1);
        return left <= 0;
      });
    },
    stop: trackOrigins(() => upTo(STACKS_OF_A_CLASS)),
  };
}
