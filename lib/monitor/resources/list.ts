// Lists what keeps this thread's loop alive or turning.
import process from 'node:process';
import { describeDelay } from '../../model/census-text.js';
import type { Frame } from '../../model/frame.js';
import { sum } from '../../model/numbers.js';
import { plainResource, RESOURCE_TYPES, type Resource, type ResourceGroup } from '../../model/resources.js';
import { binding } from '../addon.js';
import type { Timeout } from '../timers.js';
import { liveWorkers } from '../workers.js';
import { bestPlace, codeOf, keyOf } from './code.js';
import {
  bySymbol,
  classOf,
  type Description,
  describeHandle,
  describeRequest,
  listenersOf,
} from './handles.js';
import { originalPlace } from './originals.js';
import { likelyOrigin, madeAt, type Origin, originOf } from './origins.js';
import { forEachImmediate, forEachTimer, openTimerLists, type TimerLists } from './timer-lists.js';

export interface Scope {
  /** Without them, timers are only counted, and only the referenced ones. */
  lists: TimerLists | null;
  /** How many timers to look at. Referenced ones beyond that are only counted. */
  mostTimers: number;
  /** Is given each timer, handle and request, and a word for each that Node has no object for. */
  includes?(resource: object | string): boolean;
}

const inner = process as unknown as Record<'_getActiveHandles' | '_getActiveRequests', () => object[]>;
const everything = (): boolean => true;

function describeTimers({ kind, code }: Origin, shortest: number, longest: number): string {
  const when = describeDelay({
    kind: kind as 'timeout' | 'interval',
    delay: shortest,
    longestDelay: longest,
  });
  return code.name ? `${code.name}, ${when}` : when;
}

function unnamed(type: ResourceGroup['type'], detail: string, count: number): ResourceGroup[] {
  return count > 0 ? [{ type, count, referenced: true, detail, place: null }] : [];
}

function timerGroups({ lists, mostTimers, includes = everything }: Scope): ResourceGroup[] {
  if (!lists) {
    const all = process.getActiveResourcesInfo();
    const count = (name: string): number => sum(all, (each) => Number(each === name && includes(name)));
    return [...unnamed('timer', '', count('Timeout')), ...unnamed('immediate', '', count('Immediate'))];
  }
  const tallies = new Map<number, { origin: Origin; count: number; shortest: number; longest: number }>();
  let [looked, referenced] = [0, 0];
  function add(origin: Origin, hasRef: boolean, delay: number): void {
    const key = 2 * origin.id + Number(hasRef);
    let tally = tallies.get(key);
    if (!tally) {
      tally = { origin, count: 0, shortest: delay, longest: delay };
      tallies.set(key, tally);
    }
    tally.count++;
    if (delay < tally.shortest) tally.shortest = delay;
    if (delay > tally.longest) tally.longest = delay;
  }
  forEachTimer(lists, mostTimers, (timer: Timeout) => {
    const hasRef = timer.hasRef();
    looked++;
    if (hasRef) referenced++;
    if (!includes(timer)) return;
    const origin = originOf(timer);
    // Such as the timeouts of sockets.
    if (hasRef || !origin.code.isNodes) add(origin, hasRef, timer._idleTimeout);
  });
  forEachImmediate(lists, mostTimers, (immediate) => {
    if (includes(immediate))
      add(likelyOrigin('immediate', codeOf(immediate._onImmediate)), immediate.hasRef(), 0);
  });
  const groups = Array.from(tallies, ([key, { origin, count, shortest, longest }]): ResourceGroup => {
    const { kind, code, place, id } = origin;
    const common = { count, referenced: key % 2 === 1, place };
    if (kind === 'immediate') return { type: kind, detail: code.name, ...common };
    const detail = describeTimers(origin, shortest, longest);
    return { type: 'timer', detail, ...common, delay: longest, repeats: kind === 'interval', origin: id };
  });
  const unseen = looked >= mostTimers / 2 ? lists.timeoutInfo[0] - referenced : 0;
  return [...groups, ...unnamed('timer', 'too many to look at', unseen)];
}

const placeOfCallbacks = (callbacks: unknown[]): Frame | null =>
  bestPlace(callbacks.map((callback) => codeOf(callback).place));

/** Listeners seldom move, and there can be thousands of sockets. */
const placesOfListeners = new WeakMap<object, Frame | null>();

function placeOf(handle: object, { server, events = [] }: Description): Frame | null {
  if (server) return placeOf(server, describeHandle(server));
  if (!placesOfListeners.has(handle))
    placesOfListeners.set(handle, placeOfCallbacks(listenersOf(handle, events)));
  return bestPlace([madeAt(handle), placesOfListeners.get(handle)]);
}

/** The pipes of a child and the ports of a worker are listed as their owner. */
function partsOf(handle: object): unknown[] {
  if (classOf(handle) === 'Worker') return ['kPort', 'kPublicPort'].map((name) => bySymbol(handle, name));
  if (classOf(handle) !== 'ChildProcess') return [];
  return [...(Reflect.get(handle, 'stdio') ?? []), bySymbol(handle, 'kChannelHandle')];
}

function handleGroups({ includes = everything }: Scope): ResourceGroup[] {
  const workers = liveWorkers().filter((worker) => Object(bySymbol(worker, 'kHandle')).hasRef?.());
  const handles = inner._getActiveHandles();
  const requests = inner._getActiveRequests();
  const [watched, polled, asyncHandles, allRequests] = binding().loopContents();
  const parts = new Set([...handles, ...workers].flatMap(partsOf));
  const groups = new Map<string, ResourceGroup & { ifAlone: string }>();
  function add({ type, detail, ifAlone = '', isInactive, server }: Description, place: Frame | null): void {
    const key = `${type} ${detail} ${isInactive} ${keyOf(place)}`;
    const group = groups.get(key);
    if (group) group.count++;
    else
      groups.set(key, {
        type,
        count: 1,
        referenced: !isInactive,
        detail,
        place,
        accepted: server && true,
        ifAlone,
      });
  }

  for (const handle of [...handles, ...workers]) {
    let description = describeHandle(handle);
    // Node does not keep a watcher's path. libuv does, and has its watchers in the same order.
    if (description.type === 'watcher') {
      const path = (classOf(handle) === 'StatWatcher' ? polled : watched).shift();
      description = { ...description, ifAlone: path };
    }
    const isIdleOutput = description.isInactive && /^(std|pipe)/.test(description.detail);
    if (!parts.has(handle) && !isIdleOutput && includes(handle))
      add(description, placeOf(handle, description));
  }
  // Node still lists a request while its callback runs.
  for (const request of allRequests > 0 ? requests : []) {
    const description = describeRequest(request as Record<string, unknown>);
    if (description && includes(request)) add(description, placeOfCallbacks(description.callbacks));
  }

  // A port is an async handle of libuv's, and all Workers together are one more.
  const ports = sum(handles, (handle) => Number(classOf(handle) === 'MessagePort'));
  const others = (type: ResourceGroup['type'], detail: string, count: number): ResourceGroup[] =>
    unnamed(
      type,
      detail,
      sum(Array.from({ length: count }), () => Number(includes(detail))),
    );
  return [
    ...Array.from(groups.values(), ({ ifAlone, ...group }) =>
      group.count === 1 ? { ...group, detail: group.detail + ifAlone } : group,
    ),
    ...others('request', 'work in the thread pool', allRequests - requests.length),
    ...others('other', 'of a native addon, or a Worker', asyncHandles - ports - Math.min(1, workers.length)),
  ];
}

/** Those that keep the loop alive come first. */
export function listResources(scope: Scope): ResourceGroup[] {
  return [...timerGroups(scope), ...handleGroups(scope)].sort(
    (a, b) =>
      Number(b.referenced) - Number(a.referenced) ||
      b.count - a.count ||
      RESOURCE_TYPES.indexOf(a.type) - RESOURCE_TYPES.indexOf(b.type),
  );
}

/** All of them, however long that takes, at their places in the original sources. */
export function currentResources(includes?: Scope['includes']): Resource[] {
  return listResources({ lists: openTimerLists(), mostTimers: Infinity, includes }).map((group) => ({
    ...plainResource(group),
    place: group.place && originalPlace(group.place),
  }));
}
