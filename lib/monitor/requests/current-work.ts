// Knows which request or label the running code belongs to. Its synchronous part is kept in a cell,
// which costs next to nothing. What it starts is followed as far as the budget allows.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Follower } from '../contexts.js';
import { Budget } from './budget.js';
import { BudgetedHook } from './budgeted-hook.js';
import type { RequestStore } from './open-requests.js';

/** A request, or a label with the request that it is part of. */
export interface Work {
  /** By this the watchdog tells that the thread is still in the same work. */
  readonly id: number;
  readonly http: RequestStore | undefined;
  readonly operation: string | undefined;
  readonly isFollowed: boolean;
}

/**
 * How much of the work is followed across `await`. `unhooked` is all where that takes no async
 * hook, and otherwise within the budget.
 */
export type Following = 'budget' | 'unhooked' | 'all';

const LARGEST_ID = 0x3fff_ffff;
const { apply } = Reflect;

/** The watchdog reads these three from the heap when the thread is stuck. */
export const cell = {
  entered: undefined as Work | undefined,
  /** By the async hook. */
  resumed: undefined as Work | undefined,
  storage: new AsyncLocalStorage<Work>(),
};

let followers: (Follower & { following: Following })[] = [];
let usesHook = false;
let followsAll = false;
/** Undefined while nobody samples. */
export let budget: Budget | undefined;

let lastId = 0;

/** V8 keeps a number of this size in the object itself. */
export function nextId(): number {
  lastId = lastId === LARGEST_ID ? 1 : lastId + 1;
  return lastId;
}

const hook = new BudgetedHook<Work>({
  now: () => followers[0]?.now() ?? 0,
  callsPerMs: (now) => (followsAll ? Number.MAX_VALUE : (budget?.hookCallsPerMs(now) ?? 0)),
  toCarry() {
    const work = cell.entered ?? cell.resumed;
    return work?.isFollowed ? work : undefined;
  },
  resume(work) {
    cell.resumed = work;
    announce();
  },
});

function announce(): void {
  const work = cell.entered ?? cell.resumed;
  for (let index = 0; index < followers.length; index++) followers[index].onChange(work);
}

function setFollowers(next: typeof followers): void {
  const [first] = next;
  if (first !== followers[0]) budget = first && new Budget(first, () => followsAll || hook.disable());
  followers = next;
  usesHook = next.some(({ readsStorage }) => !readsStorage);
  followsAll = next.some(({ following }) => following === 'all' || (following === 'unhooked' && !usesHook));
  if (!usesHook) hook.disable();
}

export function addFollower(follower: Follower, following: Following): () => void {
  const added = { ...follower, following };
  setFollowers([...followers, added]);
  announce();
  return () => setFollowers(followers.filter((each) => each !== added));
}

export const followsEverything = (): boolean => followsAll || budget?.coversAll === true;

export function currentWork(): Work | undefined {
  return cell.entered ?? cell.resumed ?? (usesHook ? undefined : cell.storage.getStore());
}

type Callable = (...args: never[]) => unknown;

/** Calls `fn` as part of `work`. `isWholeCallback` says that Node's callback ends with it, which saves time. */
export function runAs(work: Work, fn: Callable, self: unknown, args: unknown[], isWholeCallback = false) {
  const outer = cell.entered;
  cell.entered = work;
  announce();
  try {
    if (!work.isFollowed) return apply(fn, self, args);
    if (usesHook) hook.enable(budget?.hasOpenSuspect() === true);
    else if (isWholeCallback) cell.storage.enterWith(work);
    else return cell.storage.run(work, apply, fn, self, args);
    return apply(fn, self, args);
  } finally {
    cell.entered = outer;
    announce();
    if (outer === undefined) budget?.noteSynchronousEnd();
  }
}

/** Calls `fn` with `operation` as its name. Unless it `standsAlone`, it is part of the current request. */
export function runLabelled(
  operation: string,
  fn: Callable,
  self: unknown,
  args: unknown[],
  standsAlone = false,
) {
  if (budget === undefined) return apply(fn, self, args);
  budget.noteStart();
  const outer = currentWork();
  // What it starts would otherwise go by the outer name.
  const isFollowed = budget.suspectsLabels() || followsEverything() || outer?.isFollowed === true;
  const http = standsAlone ? undefined : outer?.http;
  if (isFollowed) http?.follow();
  return runAs({ id: nextId(), http, operation, isFollowed }, fn, self, args);
}
