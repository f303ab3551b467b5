// What keeps a loop alive or turning. It imports only wording, so a browser can use it too.
import { formatCount, printable } from './format.js';
import type { Frame } from './frame.js';

export const RESOURCE_TYPES = [
  'timer',
  'immediate',
  'server',
  'socket',
  'child',
  'worker',
  'watcher',
  'port',
  'request',
  'other',
] as const;

export type ResourceType = (typeof RESOURCE_TYPES)[number];

/** Resources that agree in all but `count`. */
export interface Resource {
  type: ResourceType;
  count: number;
  /** Whether they keep the loop alive. */
  referenced: boolean;
  /** What identifies them, in words: a callback and its delay, an address, a command or a path. */
  detail: string;
  /** The line that made them, or else their callback. The user's own code is preferred. */
  place: Frame | null;
}

/** With what the findings need. */
export interface ResourceGroup extends Resource {
  /** Of timers: the longest delay, where it is known, and whether they are intervals. */
  delay?: number;
  repeats?: boolean;
  /** Of timers: their row among the thread's timers. */
  origin?: number;
  /** Sockets that a server accepted. */
  accepted?: boolean;
}

const NOUNS: Partial<Record<ResourceType, string>> = {
  child: 'subprocess',
  port: 'message port',
  request: 'pending request',
  other: 'other handle',
};

/** As in "3 sockets". */
export function countOf({ type, count }: Pick<Resource, 'type' | 'count'>): string {
  return formatCount(count, NOUNS[type] ?? type).replace(/sss$/, 'sses');
}

/** As in "1 server (port 3000) from app.js:4". */
export function describeResource(resource: Resource, shorten: (file: string) => string): string {
  const { detail, place } = resource;
  return printable(
    countOf(resource) +
      (detail && ` (${detail})`) +
      (place ? ` from ${shorten(place.file)}:${place.line}` : ''),
  );
}

/** Those that keep the loop alive, in the order of RESOURCE_TYPES. */
export function countsByType(resources: readonly Resource[]): number[] {
  const counts = RESOURCE_TYPES.map(() => 0);
  for (const { type, count, referenced } of resources)
    if (referenced) counts[RESOURCE_TYPES.indexOf(type)] += count;
  return counts;
}

export const plainResource = ({ type, count, referenced, detail, place }: Resource): Resource => ({
  type,
  count,
  referenced,
  detail,
  place,
});
