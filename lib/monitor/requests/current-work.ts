// Knows which request or label the running code belongs to. Its synchronous part is kept in a cell,
// which costs next to nothing. What it starts is followed as far as policy.ts allows.
import { AsyncLocalStorage } from 'node:async_hooks';
import { binding } from '../addon.js';
import type { Follower } from '../contexts.js';
import { BudgetedHook } from './budgeted-hook.js';
import { policy } from './policy.js';
import { storeFor } from './request-store.js';
import type { ServerPaths } from './server-paths.js';
import { SAMPLES_IN_BLOCK } from './suspects.js';
import { LARGEST_ID, nextId, type Work } from './work.js';

/**
 * How much of the work is followed across `await`. `unhooked` is all where that takes no async
 * hook, and otherwise within the budget.
 */
export type Following = 'budget' | 'unhooked' | 'all';

type Callable = (...args: never[]) => unknown;

const { apply } = Reflect;

/** Stands in for the store of a request that has none, with the same paths to its clues. */
class Unstored {
  id = 0;
  readonly http = this;
  request: object | undefined;
  paths: ServerPaths | undefined;
}

const unstored = new Unstored();

/** The watchdog reads these from the heap when the thread is stuck. The first that has work counts. */
export const cell = {
  entered: undefined as Work | undefined,
  unstored,
  /** By the async hook. */
  resumed: undefined as Work | undefined,
  storage: new AsyncLocalStorage<Work>(),
};

let followers: (Follower & { following: Following })[] = [];
let usesHook = false;
let hasOneSampler = true;
/** A view of the counter of samples, and its value when the followers were last told of the work. */
let samplesTaken: Float64Array = new Float64Array(1);
let samplesAnnounced = 0;

const hook = new BudgetedHook<Work>({
  now: () => policy.clock?.now() ?? 0,
  callsPerMs: (now) => policy.hookCallsPerMs(now),
  onSpent: () => policy.noteShortfall(),
  toCarry() {
    const work = cell.entered ?? cell.resumed;
    return work?.isFollowed ? work : undefined;
  },
  resume(work) {
    settle();
    cell.resumed = work;
    announce();
  },
});
policy.onNothingToFollow = () => hook.disable();

function announce(isBackdated = false): void {
  const work = cell.entered ?? cell.resumed;
  if (!isBackdated) samplesAnnounced = samplesTaken[0];
  for (let index = 0; index < followers.length; index++) followers[index].onChange(work, isBackdated);
}

/** If a request without a store is running, gives it one, and with that the samples since it began. */
export function settle(): void {
  const { request } = unstored;
  if (request === undefined) return;
  unstored.request = undefined;
  cell.entered = storeFor(request);
  announce(true);
}

function setFollowers(next: typeof followers): void {
  const [first] = next;
  followers = next;
  usesHook = next.some(({ readsStorage }) => !readsStorage);
  hasOneSampler = next.every(({ memory }) => memory === first.memory);
  samplesTaken = first?.memory.cells.subarray(binding().layout.samplesTaken) ?? new Float64Array(1);
  policy.clock = first;
  policy.followsAll = next.some(
    ({ following }) => following === 'all' || (following === 'unhooked' && !usesHook),
  );
  if (!usesHook) hook.disable();
  announce();
}

export function addFollower(follower: Follower, following: Following): () => void {
  const added = { ...follower, following };
  setFollowers([...followers, added]);
  return () => setFollowers(followers.filter((each) => each !== added));
}

export const mayRunUnstored = (): boolean =>
  cell.entered === undefined && unstored.request === undefined && hasOneSampler;

export const sampleCount = (): number => samplesTaken[0];

/** Whether a sample has been taken since the work last changed, as one is in any block. */
const hasNewSample = (): boolean => samplesTaken[0] !== samplesAnnounced;

/** The way of most requests on a busy server. Ask `mayRunUnstored` first, and call `leaveUnstored` after. */
export function enterUnstored(request: object): void {
  if (hasNewSample()) announce();
  // Below zero, unlike any store's. A remainder would be a call into the C library.
  unstored.id = unstored.id > -LARGEST_ID ? unstored.id - 1 : -1;
  unstored.request = request;
}

export function leaveUnstored(request: object): void {
  if (hasNewSample() || unstored.request !== request) leaveWithStore();
  unstored.request = undefined;
}

function leaveWithStore(): void {
  settle();
  cell.entered = undefined;
  announce();
}

/** The request whose synchronous part is running. */
export const currentRequest = (): object | undefined => unstored.request ?? cell.entered?.http?.request;

/** Calls `fn` as part of `work`. `isWholeCallback` says that Node's callback ends with it, which saves time. */
export function runAs(work: Work, fn: Callable, self: unknown, args: unknown[], isWholeCallback = false) {
  settle();
  const outer = cell.entered;
  cell.entered = work;
  announce();
  const samplesBefore = samplesAnnounced;
  try {
    if (!work.isFollowed) return apply(fn, self, args);
    if (usesHook) hook.enable(policy.hasOpenSuspect());
    else if (isWholeCallback) cell.storage.enterWith(work);
    else return cell.storage.run(work, apply, fn, self, args);
    return apply(fn, self, args);
  } finally {
    cell.entered = outer;
    announce();
    if (samplesAnnounced - samplesBefore >= SAMPLES_IN_BLOCK) work.blockedInSynchronousPart = true;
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
  if (followers.length === 0) return apply(fn, self, args);
  settle();
  const outer = cell.entered ?? cell.resumed ?? (usesHook ? undefined : cell.storage.getStore());
  // What it starts would otherwise go by the outer name.
  const isFollowed = policy.followsLabel() || outer?.isFollowed === true;
  const http = standsAlone ? undefined : outer?.http;
  if (isFollowed) http?.follow();
  return runAs(
    { id: nextId(), http, operation, isFollowed, blockedInSynchronousPart: false },
    fn,
    self,
    args,
  );
}
