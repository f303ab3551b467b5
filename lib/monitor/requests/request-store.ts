// What is known of one request.
import type { EventEmitter } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { routeOf } from '../../model/names.js';
import { type Clues, contextFrom, hasPattern, pathOf } from '../../model/routes.js';
import type { RequestContext } from '../../model/stall.js';
import { currentIteration, currentPhase } from '../probe.js';
import { cluesOf } from './clues.js';
import type { ExpressPlace } from './express.js';
import { operationInUrl } from './graphql.js';
import { policy } from './policy.js';
import { pathsOf, type ServerPaths } from './server-paths.js';
import { StoreNote } from './store-note.js';
import { nextId, type Work } from './work.js';

const MOST_NAMES = 1000;

/** As in OpenTelemetry. */
export interface SpanContext {
  traceId: string;
  spanId: string;
  traceFlags: number;
}

/** A stretch runs from one poll to the next, so it ends with the first phases of the next iteration. */
function currentStretch(): number {
  const phase = currentPhase();
  return (currentIteration() ?? Number.NaN) - Number(phase === 'pending' || phase === 'prepare');
}

/** The followed requests that are open on each socket, and end when that closes. */
const followedOn = new WeakMap<EventEmitter, Set<RequestStore>>();

function followedSetOf(socket: EventEmitter): Set<RequestStore> {
  const known = followedOn.get(socket);
  if (known) return known;
  const followed = new Set<RequestStore>();
  followedOn.set(socket, followed);
  socket.on('close', () => {
    for (const store of followed) store.end();
  });
  return followed;
}

/** Its plain fields are where clues.ts says. */
export class RequestStore implements Work {
  /** How many are followed and not over. */
  static openFollowed = 0;

  readonly id = nextId();
  readonly http: RequestStore = this;
  readonly paths: ServerPaths;
  method: string | undefined;
  readonly url: string;
  request: object | undefined;
  response: object | undefined;
  /** Only for HTTP/2. */
  headers: IncomingHttpHeaders | undefined;
  operation: string | undefined;
  span: SpanContext | undefined;
  /** The span itself, until its request has been answered. */
  openSpan: object | undefined;
  isFollowed = false;
  isOver = false;
  blockedInSynchronousPart = false;
  /** It is one of a random sample, and stands for the requests that get no store after it. */
  isDrawn = false;
  /** arrivals.ts sets these three. NaN while no monitor runs. */
  readAt = Number.NaN;
  queued = Number.NaN;
  isEstimated = false;
  /** Only if somebody has asked for it to be noted. */
  answeredAt: number | undefined;
  #socket: EventEmitter | undefined;
  #isSuspect = false;
  #last: { clues: Clues; stretch: number } | undefined;

  /** Whoever makes it must call `end`. */
  constructor(server: EventEmitter | undefined, method: string, url: string, socket?: EventEmitter) {
    this.paths = pathsOf(server);
    this.method = method;
    this.url = url;
    this.#socket = socket;
  }

  /** Has the request lead to this store. */
  attach(request: object, response: object): void {
    StoreNote.put(request, this);
    this.request = request;
    this.response = response;
  }

  /** For a store that is made as its request starts. */
  start(): void {
    // It may hang before anyone else has been through its mounts.
    if (this.paths.wantsNext()) this.paths.nameMounts(pathOf(this.url));
    this.#isSuspect = policy.opensSuspect(this.url);
    if (this.#isSuspect || (policy.coversAll && policy.clock)) this.follow();
  }

  /** From now on a timer or a pool can inherit the store for good, so it must let go of the request in the end. */
  follow(): void {
    if (this.isFollowed) return;
    this.isFollowed = true;
    if (this.isOver) {
      this.#letGo(cluesOf(this));
      return;
    }
    RequestStore.openFollowed++;
    if (this.#socket) followedSetOf(this.#socket).add(this);
  }

  /** Undefined if the request was over before the present busy stretch. */
  describe(): RequestContext | undefined {
    if (this.#last && this.#last.stretch !== currentStretch()) return undefined;
    return this.#contextFrom(this.#clues());
  }

  /** As `routeOf` gives it. It is remembered for each of a router's routes, so that all requests can be counted. */
  name(): string | null {
    const clues = this.#clues();
    const [method, base] = [clues.method, String(clues.expressBaseUrl ?? '')];
    const hasOneName = !clues.operation && !clues.koaMount && !Array.isArray(clues.expressPattern);
    const route = hasOneName
      ? (clues.pattern ?? clues.expressRoute ?? clues.koaPattern ?? clues.fastifyPattern)
      : undefined;
    const known = this.paths.names.get(route);
    if (known && known.method === method && known.base === base) return known.name;
    const name = routeOf(this.#contextFrom(clues));
    if (route && name && this.paths.names.size < MOST_NAMES)
      this.paths.names.set(route, { method, base, name });
    return name;
  }

  /** Has requests like this one followed from now on. */
  suspect(now: number): void {
    const clues = this.#clues();
    const pattern = hasPattern(clues) ? this.#contextFrom(clues)?.route : undefined;
    policy.suspects.addRequest(pathOf(this.url), pattern, now);
  }

  end(): void {
    if (this.isOver) return;
    this.isOver = true;
    if (this.#isSuspect) policy.closeSuspect();
    const clues = cluesOf(this);
    // Anyone can ask for paths that are not there.
    if (!hasPattern(clues) && (clues.status ?? 0) < 400 && !clues.operation)
      this.paths.learn(pathOf(this.url));
    if (!this.isFollowed) return;
    RequestStore.openFollowed--;
    if (this.#socket) followedOn.get(this.#socket)?.delete(this);
    this.#letGo(clues);
  }

  #clues(): Clues {
    const clues = this.#last?.clues ?? cluesOf(this);
    clues.operation ??= operationInUrl(this.url);
    return clues;
  }

  #contextFrom(clues: Clues): RequestContext | undefined {
    const place = { app: clues.expressApp, route: clues.expressRoute } as ExpressPlace;
    try {
      return contextFrom(clues, (prefix) => this.paths.nameMounts(prefix, place));
    } catch {
      // The program has put something else where a router would.
      return contextFrom({ method: clues.method, url: this.url, varying: clues.varying });
    }
  }

  #letGo(clues: Clues): void {
    this.#last = { clues, stretch: currentStretch() };
    this.method = this.operation = this.request = this.response = this.headers = this.#socket = undefined;
  }
}

/** Makes one for a request that was skipped at its start. Undefined for a client's response, which has no method. */
export function storeFor(message: object): RequestStore | undefined {
  const known = StoreNote.of(message);
  if (known && !known.isOver) return known;
  const { method, url, originalUrl = url, socket } = message as IncomingMessage & { originalUrl?: string };
  if (typeof method !== 'string' || typeof originalUrl !== 'string') return undefined;
  const store = new RequestStore(Reflect.get(Object(socket), 'server'), method, originalUrl, socket);
  store.request = message;
  store.operation = known?.operation;
  const response = Reflect.get(Object(socket), '_httpMessage');
  store.isOver = known !== undefined || response?.req !== message;
  if (store.isOver) return store;
  store.attach(
    message,
    response.on('finish', () => store.end()),
  );
  return store;
}
