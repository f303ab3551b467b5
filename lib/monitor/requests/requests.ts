// Gives the code that runs for a request or under a label a store that names it.
import { channel } from 'node:diagnostics_channel';
import { contextFrom } from '../../model/routes.js';
import type { RequestContext } from '../../model/stall.js';
import type { ContextSource } from '../contexts.js';
import { LABEL_CHANNEL, type LabelCall } from '../label.js';
import { type ArrivalListener, Arrivals } from './arrivals.js';
import { pathsAsText } from './clues.js';
import { addFollower, cell, type Following, runLabelled, type Work } from './current-work.js';
import { type Fastify, followFastify, followLoadedPackages } from './frameworks.js';
import type { RequestStore } from './open-requests.js';
import { Servers } from './servers.js';
import { noteOwner } from './wait-of.js';

export { noteAnswer, ownerOf, waitFor, waitOfRequest } from './wait-of.js';

export interface RequestSource extends ContextSource<Work>, ArrivalListener {
  /** For the end of the stretch in which the work was seen. A request that was over before that is left out. */
  describe(work: Work): RequestContext | undefined;
  /** Its owner may set this, to hear of each request that has been answered. */
  onAnswer?(store: RequestStore): void;
  /** Stops following requests, unless another caller of `requestContext` still does. */
  release(): void;
}

let sources: RequestSource[] = [];
let stopListening: () => void;

function describe(work: Work): RequestContext | undefined {
  const request = work.http?.describe();
  const context =
    work === work.http ? request : { ...request, ...contextFrom({ operation: work.operation }) };
  if (context && work.http) noteOwner(context, work.http);
  return context;
}

/** The result unsubscribes. Until then it holds the channel, which Node would otherwise drop. */
function listen<Message>(name: string, listener: (message: Message) => void): () => void {
  const held = channel(name);
  const guarded = (message: unknown): void => {
    try {
      listener(message as Message);
    } catch {
      // It would be the program's uncaught exception.
    }
  };
  held.subscribe(guarded);
  return () => void held.unsubscribe(guarded);
}

function onAnswer(store: RequestStore): void {
  for (let index = 0; index < sources.length; index++) sources[index].onAnswer?.(store);
  store.openSpan = undefined;
}

function onLabel(call: LabelCall): void {
  const { name, fn } = call;
  call.fn = () => runLabelled(name, fn, undefined, []);
}

function startListening(): () => void {
  const arrivals = new Arrivals(() => sources);
  const servers = new Servers(onAnswer, arrivals);
  const subscriptions = [
    listen('http.server.request.start', servers.onRequest.bind(servers)),
    listen('http.server.response.finish', servers.onResponse.bind(servers)),
    listen('tracing:net.server.listen:asyncStart', arrivals.onListen),
    listen('net.server.socket', arrivals.onSocket.bind(arrivals)),
    listen('net.server.socket', servers.onSocket.bind(servers)),
    listen('net.server.socket', followLoadedPackages),
    listen('net.client.socket', followLoadedPackages),
    listen<{ fastify: Fastify }>('fastify.initialization', ({ fastify }) => followFastify(fastify)),
    listen(LABEL_CHANNEL, onLabel),
  ];
  return () => {
    for (const unsubscribe of subscriptions) unsubscribe();
    servers.stop();
  };
}

/** Follows this thread's requests and labels from now on. */
export function requestContext(following: Following = 'all'): RequestSource {
  const source: RequestSource = {
    storage: cell.storage,
    describe,
    follow: (follower) => addFollower(follower, following),
    clues: { cell, paths: pathsAsText() },
    release() {
      if (!sources.includes(source)) return;
      sources = sources.filter((each) => each !== source);
      if (sources.length === 0) stopListening();
    },
  };
  if (sources.length === 0) stopListening = startListening();
  sources = [...sources, source];
  return source;
}
