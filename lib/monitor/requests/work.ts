import type { RequestStore } from './request-store.js';

/** V8 keeps a number of this size in the object itself, where the watchdog reads it. */
export const LARGEST_ID = 0x3fff_ffff;

/** A request, or a label with the request that it is part of. */
export interface Work {
  /** By this the watchdog tells that the thread is still in the same work. */
  readonly id: number;
  readonly http: RequestStore | undefined;
  readonly operation: string | undefined;
  /** What it starts inherits it. */
  readonly isFollowed: boolean;
  /** Such a block has its name whether or not the work is followed. */
  blockedInSynchronousPart: boolean;
}

let lastId = 0;

export function nextId(): number {
  lastId = (lastId % LARGEST_ID) + 1;
  return lastId;
}
