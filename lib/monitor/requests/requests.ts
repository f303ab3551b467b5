// Gives the code that runs for a request or under a label a store that names it.

import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { queueMicrotask } from '../../built-ins.js';
import { contextFrom } from '../../model/routes.js';
import type { RequestContext } from '../../model/stall.js';
import type { ContextSource } from '../contexts.js';
import type { LabelCall } from '../label.js';
import { listen, startAwaited, WORK_CHANNELS } from '../work-channels.js';
import { type ArrivalListener, Arrivals } from './arrivals.js';
import { pathsAsText } from './clues.js';
import { addFollower, cell, type Following, runLabelled, settle } from './current-work.js';
import { type Fastify, followFastify, followLoadedPackages } from './frameworks.js';
import { noteOwner } from './owners.js';
import { policy } from './policy.js';
import { RequestSampling, type SkipCounter } from './request-sampling.js';
import type { RequestStore } from './request-store.js';
import { Servers } from './servers.js';
import type { Work } from './work.js';

export interface RequestSource extends ContextSource<Work>, ArrivalListener {
  /** For the end of the stretch in which the work was seen. A request that was over before that is left out. */
  describe(work: Work): RequestContext | undefined;
  /** Its owner may set this, to hear of each request with a store that has been answered. */
  onAnswer?(store: RequestStore): void;
  /** And this, to hear of those without. There are none unless every source is within the `budget`. */
  onSkipped?(count: number): void;
  readonly following: Following;
  /** Stops following requests, unless another caller of `requestContext` still does. */
  release(): void;
}

let sources: RequestSource[] = [];
let listening: { sampling: RequestSampling; stop(): void };
/** The work that a context describes, if it has that name only because it is followed. */
const resumed = new WeakMap<object, Work>();

function describe(work: Work): RequestContext | undefined {
  const request = work.http?.describe();
  const context =
    work === work.http ? request : { ...request, ...contextFrom({ operation: work.operation }) };
  if (context && work.http) noteOwner(context, work.http);
  if (context && work.isFollowed && !work.blockedInSynchronousPart) resumed.set(context, work);
  return context;
}

function suspect(context: unknown, now: number): void {
  const work = resumed.get(context as object);
  if (work && work !== work.http) policy.suspects.addLabels(now);
  work?.http?.suspect(now);
}

function onAnswer(store: RequestStore): void {
  for (let index = 0; index < sources.length; index++) sources[index].onAnswer?.(store);
  store.openSpan = undefined;
}

const skipCounter: SkipCounter = {
  isWanted: () => sources.some(({ onSkipped }) => onSkipped),
  add(count) {
    for (let index = 0; index < sources.length; index++) sources[index].onSkipped?.(count);
  },
};

function onLabel(call: LabelCall): void {
  const { name, fn } = call;
  call.fn = () => runLabelled(name, fn, undefined, []);
}

function startListening(): typeof listening {
  const arrivals = new Arrivals(() => sources);
  const sampling = new RequestSampling(arrivals, skipCounter);
  const servers = new Servers(onAnswer, arrivals, sampling);
  // For a connection that was there before, or that no listening socket made. Announcing every request would cost more than the rest.
  const stopAwaitingFirst = listen<{ server: EventEmitter }>(WORK_CHANNELS.request, ({ server }) => {
    servers.meet(server);
    // Node is still walking the list of subscribers.
    queueMicrotask(stopAwaitingFirst);
  });
  const subscriptions = [
    stopAwaitingFirst,
    listen(WORK_CHANNELS.listen, arrivals.onListen),
    listen<{ socket: Socket }>(WORK_CHANNELS.serverSocket, (message) => {
      arrivals.onSocket(message);
      if (arrivals.awaitsLateRequest) sampling.lookAgain();
      servers.meet(Reflect.get(message.socket, 'server'));
      followLoadedPackages();
    }),
    listen(WORK_CHANNELS.clientSocket, followLoadedPackages),
    listen<{ fastify: Fastify }>(WORK_CHANNELS.fastify, ({ fastify }) => followFastify(fastify)),
    listen(WORK_CHANNELS.label, onLabel),
  ];
  function stop(): void {
    for (const unsubscribe of subscriptions) unsubscribe();
    servers.stop();
  }
  return { sampling, stop };
}

function setSources(next: RequestSource[]): void {
  if (sources.length === 0) listening = startListening();
  sources = next;
  listening.sampling.storesAll = next.some(({ following }) => following !== 'budget');
  listening.sampling.lookAgain();
  if (next.length === 0) listening.stop();
}

/** Follows this thread's requests and labels from now on. `awaited` is an object to make the source of. */
export function requestContext(following: Following = 'all', awaited = {}): RequestSource {
  startAwaited();
  const source: RequestSource = Object.assign(awaited, {
    following,
    storage: cell.storage,
    describe,
    follow: (follower) => addFollower(follower, following),
    settle,
    onStall(...stall) {
      policy.noteStall(...stall, suspect);
      listening.sampling.lookAgain();
    },
    clues: { cell, paths: pathsAsText() },
    release() {
      if (sources.includes(source)) setSources(sources.filter((each) => each !== source));
    },
  } satisfies RequestSource);
  setSources([...sources, source]);
  return source;
}
