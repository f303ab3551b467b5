// The requests that have not been answered yet, by connection.
import type { EventEmitter } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { type Clues, contextFrom, hasPattern, pathOf } from '../../model/routes.js';
import type { RequestContext } from '../../model/stall.js';
import { currentIteration, currentPhase } from '../probe.js';
import { cluesOf } from './clues.js';
import { budget, followsEverything, nextId, type Work } from './current-work.js';
import type { ExpressPlace } from './express.js';
import { operationInUrl } from './graphql.js';
import { ServerPaths } from './server-paths.js';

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

/** An HTTP/1 socket, or an HTTP/2 stream. */
export class Connection {
  /** Oldest first, which is the order that HTTP/1 answers them in. */
  readonly open: RequestStore[] = [];
  readonly paths: ServerPaths;
  #unwatched: EventEmitter | undefined;

  constructor(carrier: EventEmitter, server: EventEmitter) {
    this.#unwatched = carrier;
    this.paths = pathsByServer.get(server) ?? new ServerPaths(server);
    pathsByServer.set(server, this.paths);
    byCarrier.set(carrier, this);
  }

  /** A request that is not followed goes with its connection, so most need no listener. */
  endAllOnClose(): void {
    this.#unwatched?.on('close', () => {
      while (this.open.length > 0) this.open.shift()?.end();
    });
    this.#unwatched = undefined;
  }
}

const byCarrier = new WeakMap<object, Connection>();
const pathsByServer = new WeakMap<object, ServerPaths>();

export const connectionOf = (carrier: EventEmitter, server: EventEmitter): Connection =>
  byCarrier.get(carrier) ?? new Connection(carrier, server);

/** Its plain fields are where clues.ts says. */
export class RequestStore implements Work {
  readonly id = nextId();
  readonly http: RequestStore = this;
  readonly paths: ServerPaths;
  method: string | undefined;
  readonly url: string;
  request: object | undefined;
  response: object | undefined;
  /** Only for HTTP/2. */
  headers: IncomingHttpHeaders | undefined;
  koaContext: object | undefined;
  pattern: unknown;
  operation: string | undefined;
  span: SpanContext | undefined;
  /** The span itself, until its request has been answered. */
  openSpan: object | undefined;
  isFollowed = false;
  hasBody = false;
  /** arrivals.ts sets these three. NaN for HTTP/2, and while no monitor runs. */
  readAt = Number.NaN;
  queued = Number.NaN;
  isEstimated = false;
  /** Only if somebody has asked for it to be noted. */
  answeredAt: number | undefined;
  readonly #connection: Connection;
  readonly #samplesAtStart: number;
  readonly #budget = budget;
  readonly #isSuspect: boolean;
  readonly #teaches: boolean;
  #isOver = false;
  #last: { clues: Clues; stretch: number } | undefined;

  constructor(connection: Connection, method: string, url: string) {
    this.#connection = connection;
    this.paths = connection.paths;
    this.method = method;
    this.url = url;
    this.#samplesAtStart = budget?.noteStart() ?? 0;
    this.#isSuspect = budget?.opensSuspect(url) ?? false;
    this.#teaches = this.paths.wantsNext();
    // It may hang before anyone else has been through its mounts.
    if (this.#teaches) this.paths.nameMounts(pathOf(url));
    connection.open.push(this);
    if (this.#isSuspect || followsEverything()) this.follow();
  }

  /** From now on a timer or a pool can inherit the store for good, so it must let go of the request in the end. */
  follow(): void {
    if (this.isFollowed) return;
    this.isFollowed = true;
    if (this.#isOver) this.#letGo(cluesOf(this));
    else this.#connection.endAllOnClose();
  }

  /** Undefined if the request was over before the present busy stretch. */
  describe(): RequestContext | undefined {
    if (this.#last && this.#last.stretch !== currentStretch()) return undefined;
    return this.#contextFrom(this.#last?.clues ?? cluesOf(this));
  }

  end(): void {
    this.#isOver = true;
    const sawBlock = this.#budget?.noteEnd(this.#samplesAtStart, this.#isSuspect);
    if (!sawBlock && !this.#teaches && !this.isFollowed) return;
    const clues = cluesOf(this);
    const isRouted = hasPattern(clues);
    if (sawBlock)
      this.#budget?.suspect(pathOf(this.url), isRouted ? this.#contextFrom(clues)?.route : undefined);
    // Anyone can ask for paths that are not there.
    if (!isRouted && (clues.status ?? 0) < 400 && !clues.operation) this.paths.learn(pathOf(this.url));
    if (this.isFollowed) this.#letGo(clues);
  }

  #contextFrom(clues: Clues): RequestContext | undefined {
    const place = { app: clues.expressApp, route: clues.expressRoute } as ExpressPlace;
    try {
      clues.operation ??= operationInUrl(clues.url ?? '');
      return contextFrom(clues, (prefix) => this.paths.nameMounts(prefix, place));
    } catch {
      // The program has put something else where a router would.
      return contextFrom({ method: clues.method, url: clues.url, varying: clues.varying });
    }
  }

  #letGo(clues: Clues): void {
    this.#last = { clues, stretch: currentStretch() };
    this.method = this.operation = this.request = this.response = this.headers = this.koaContext = undefined;
  }
}

/** Returns its store, if its start was seen. */
export function endRequest(request: IncomingMessage, socket: object): RequestStore | undefined {
  const open = byCarrier.get(socket)?.open ?? [];
  let index = 0;
  while (index < open.length && open[index].request !== request) index++;
  const store = open[index];
  // Any before it were answered while nobody listened.
  for (; store && index >= 0; index--) open.shift()?.end();
  return store;
}

/** For an HTTP/2 stream. */
export const storeOfStream = (stream: object): RequestStore | undefined => byCarrier.get(stream)?.open[0];

/** Undefined once it is over, and for a response of a client or a request made up by a test. */
export function storeOf(request: IncomingMessage): RequestStore | undefined {
  const open = byCarrier.get(request?.socket)?.open;
  if (open === undefined) return storeOfStream(Reflect.get(Object(request), 'stream'));
  for (let index = open.length - 1; index >= 0; index--)
    if (open[index].request === request) return open[index];
  return undefined;
}
