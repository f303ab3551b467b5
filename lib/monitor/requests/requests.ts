// Gives the code that runs for an HTTP request a store that names the request.
import { AsyncLocalStorage } from 'node:async_hooks';
import { channel } from 'node:diagnostics_channel';
import type { IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import process from 'node:process';
import type { RequestContext } from '../../model/stall.js';
import type { Follow } from '../contexts.js';
import { wrapEmit } from '../wrap-emit.js';
import { BudgetedStorage } from './budgeted-storage.js';
import { expressPattern } from './express.js';
import { type Fastify, followFastify, followKoa, followTraces } from './frameworks.js';
import { endRequest, openRequest, type RequestStore, storeOf } from './open-requests.js';

const LONGEST_ROUTE_CHARS = 200;
const { apply } = Reflect;

type Holder = Pick<BudgetedStorage<RequestStore>, 'enterWith' | 'run'>;

const storage = new AsyncLocalStorage<RequestStore>();
/** Where each caller of `requestContext` looks for the current request. */
const users = new Map<RequestSource, Holder>();
/** The same, each once. */
let holders: Holder[] = [];

export interface RequestSource {
  storage: AsyncLocalStorage<RequestStore>;
  /** For the end of the stretch in which the store was seen. Undefined if the request was over before that. */
  describe(store: RequestStore): RequestContext | undefined;
  follow?: Follow;
  /** Its owner may set this, to hear of each request that has been answered. */
  onAnswer?(store: RequestStore): void;
  /** Stops following requests, unless another caller of `requestContext` still does. */
  release(): void;
}

interface HttpMessage {
  request: IncomingMessage;
  socket: Socket;
  server: Server;
}

/** A proxy's client sends a whole URL, which may have a password in it. */
const pathOf = (url: string): string => url.replace(/[?#].*/s, '').replace(/^[^/]+\/\/[^/]*/, '') || '/';

function patternOf(store: RequestStore, path: string): string | undefined {
  try {
    store.noteRoute();
    const { pattern, expressApp, expressRoute } = store;
    // Express can be mounted in the others, and then has the closer match.
    const ofExpress = expressApp && expressRoute && expressPattern(expressApp, expressRoute, path);
    return ofExpress || (pattern ? String(pattern) : undefined);
  } catch {
    return undefined;
  }
}

function describe(store: RequestStore): RequestContext | undefined {
  if (!store.isCurrent) return undefined;
  const { method, url, span } = store;
  const path = pathOf(url);
  const route = (patternOf(store, path) ?? path).slice(0, LONGEST_ROUTE_CHARS);
  return span ? { method, route, traceId: span.traceId } : { method, route };
}

function runWith<Result>(store: RequestStore, work: () => Result, index = 0): Result {
  return index < holders.length ? holders[index].run(store, () => runWith(store, work, index + 1)) : work();
}

/** Node emits a request's later chunks, and its end, in the context of the connection. */
function followBodies(): () => void {
  return wrapEmit(
    process.getBuiltinModule('node:http').IncomingMessage.prototype,
    (next) =>
      function emit(...args) {
        const name = args[0];
        const isOfBody = name === 'data' || name === 'end' || name === 'readable';
        const store = isOfBody && this.listenerCount(name) > 0 ? storeOf(this as IncomingMessage) : undefined;
        return store ? runWith(store, () => apply(next(), this, args)) : apply(next(), this, args);
      },
  );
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

function followRequests(): () => void {
  const servers = new WeakSet<Server>();
  let leaveBodies: (() => void) | undefined;
  const subscriptions = [
    listen<HttpMessage>('http.server.request.start', ({ request, socket, server }) => {
      const store = openRequest(request, socket);
      for (const holder of holders) holder.enterWith(store);
      followTraces(server);
      if (servers.has(server)) return;
      servers.add(server);
      leaveBodies ??= followBodies();
      followKoa();
    }),
    listen<HttpMessage>('http.server.response.finish', ({ request, socket }) => {
      const store = endRequest(request, socket);
      if (store) for (const user of users.keys()) user.onAnswer?.(store);
    }),
    listen<{ fastify: Fastify }>('fastify.initialization', ({ fastify }) => followFastify(fastify)),
  ];
  return () => {
    for (const unsubscribe of subscriptions) unsubscribe();
    leaveBodies?.();
    storage.disable();
  };
}

let stopFollowing: () => void;

/**
 * Follows this thread's requests from now on. `withinBudget` is for a profile, which must not slow
 * what it measures: where following takes an async hook, code after an `await` may then have no request.
 */
export function requestContext({ withinBudget = false } = {}): RequestSource {
  function holdIn(holder: Holder | undefined): void {
    if (holder) users.set(source, holder);
    else users.delete(source);
    holders = [...new Set(users.values())];
  }
  function release(): void {
    if (!users.has(source)) return;
    holdIn(undefined);
    if (users.size === 0) stopFollowing();
  }
  const follow: Follow = (onChange) => {
    const budgeted = new BudgetedStorage<RequestStore>(onChange);
    holdIn(budgeted);
    return () => {
      if (users.has(source)) holdIn(storage);
      budgeted.disable();
    };
  };

  const source: RequestSource = { storage, describe, release, follow: withinBudget ? follow : undefined };
  if (users.size === 0) stopFollowing = followRequests();
  holdIn(storage);
  return source;
}
