// The requests that have not been answered yet, by connection.
import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import { currentIteration, currentPhase } from '../probe.js';
import type { ExpressApp, ExpressRequest, ExpressRoute } from './express.js';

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

/** A timer or a pool can inherit it for good, so once the request is over it holds no part of it. */
export class RequestStore {
  readonly method: string;
  readonly url: string;
  request: IncomingMessage | undefined;
  koaContext: { _matchedRoute?: unknown } | undefined;
  expressApp: ExpressApp | undefined;
  expressRoute: ExpressRoute | undefined;
  pattern: unknown;
  span: SpanContext | undefined;
  #endedIn: number | undefined;

  constructor(request: IncomingMessage) {
    this.method = request.method as string;
    this.url = request.url as string;
    this.request = request;
  }

  /** Whether the request was open at some time in the present busy stretch. */
  get isCurrent(): boolean {
    return this.request !== undefined || this.#endedIn === currentStretch();
  }

  /** Copies what the routers have found so far. */
  noteRoute(): void {
    const { request, koaContext } = this;
    if (request === undefined) return;
    if (koaContext) this.pattern = koaContext._matchedRoute;
    this.expressRoute = (request as ExpressRequest).route;
    if (this.expressRoute) this.expressApp = (request as ExpressRequest).app;
  }

  end(): void {
    this.#endedIn = currentStretch();
    try {
      this.noteRoute();
    } catch {
      // A getter of the program's threw. The path will do.
    }
    this.request = undefined;
    this.koaContext = undefined;
  }
}

/** Oldest first, which is the order that HTTP/1 answers them in. */
const byConnection = new WeakMap<Socket, RequestStore[]>();

function endAll(this: Socket): void {
  const open = byConnection.get(this);
  while (open?.length) open.shift()?.end();
}

export function openRequest(request: IncomingMessage, socket: Socket): RequestStore {
  let open = byConnection.get(socket);
  if (open === undefined) {
    open = [];
    byConnection.set(socket, open);
    socket.on('close', endAll);
  }
  const store = new RequestStore(request);
  open.push(store);
  return store;
}

/** Returns its store, if it was followed. */
export function endRequest(request: IncomingMessage, socket: Socket): RequestStore | undefined {
  const open = byConnection.get(socket);
  const store = open?.find((each) => each.request === request);
  if (!open || !store) return undefined;
  // Any before it were answered while nobody followed.
  for (let isLast = false; !isLast; open.shift()?.end()) isLast = open[0] === store;
  return store;
}

/** Undefined once it is over, and for a response of a client or a request made up by a test. */
export function storeOf(request: IncomingMessage): RequestStore | undefined {
  return byConnection.get(request?.socket)?.findLast((store) => store.request === request);
}
