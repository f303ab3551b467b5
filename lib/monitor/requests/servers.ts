// Runs what Node's HTTP/1 and HTTP/2 servers call for a request as part of that request.
// The wrappers of `emit` only index or apply their arguments, so that V8 need not make an array of them.
import type { EventEmitter } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, ServerResponse } from 'node:http';
import process from 'node:process';
import { guarded } from '../../model/errors.js';
import { grpcMethodOf } from '../../model/routes.js';
import { type Emit, wrapEmit } from '../wrap-emit.js';
import type { Arrivals } from './arrivals.js';
import { cell, enterUnstored, leaveUnstored, mayRunUnstored, runAs } from './current-work.js';
import { followServer, followTraces } from './frameworks.js';
import { operationInBody } from './graphql.js';
import { policy } from './policy.js';
import type { RequestSampling } from './request-sampling.js';
import { RequestStore, storeFor } from './request-store.js';
import { pathsOf } from './server-paths.js';
import { StoreNote } from './store-note.js';

const { apply } = Reflect;
const STARTS_REQUEST = new Set<unknown>(['request', 'checkContinue', 'checkExpectation']);
const SKIPPED = Symbol('skipped');

export class Servers {
  readonly #end: (store: RequestStore) => void;
  readonly #arrivals: Arrivals;
  readonly #sampling: RequestSampling;
  readonly #known = new WeakSet<object>();
  /** By prototype. */
  readonly #unwrap = new Map<object, () => void>();

  constructor(onAnswer: (store: RequestStore) => void, arrivals: Arrivals, sampling: RequestSampling) {
    this.#end = guarded((store: RequestStore) => {
      store.end();
      onAnswer(store);
    });
    this.#arrivals = arrivals;
    this.#sampling = sampling;
  }

  /** For any server, before it emits a request. */
  meet(server: EventEmitter | undefined): void {
    if (!server || this.#known.has(server)) return;
    this.#known.add(server);
    if (!('headersTimeout' in server || 'updateSettings' in server)) return;
    this.#wrap(Object.getPrototypeOf(server), (next) => this.#serverEmit(next));
    this.#wrap(process.getBuiltinModule('node:http').IncomingMessage.prototype, requestEmit);
    this.#sampling.lookAgain();
    followServer(server);
  }

  stop(): void {
    for (const unwrap of this.#unwrap.values()) unwrap();
  }

  #wrap(prototype: object, wrap: (next: () => Emit) => Emit): void {
    if (!this.#unwrap.has(prototype)) this.#unwrap.set(prototype, wrapEmit(prototype, wrap));
  }

  #serverEmit(next: () => Emit): Emit {
    const [servers, sampling] = [this, this.#sampling];
    return function emit(...args) {
      const request = args[1] as { url: string };
      const isSkipped = args[0] === 'request' && request && sampling.skips(request);
      const store = isSkipped ? SKIPPED : servers.#start(this, args[0], request, args[2]);
      if (store === undefined) return apply(next(), this, args);
      if (store !== SKIPPED) return emitAtStart(store, next(), this, ...args);
      enterUnstored(request);
      try {
        // With a fixed number of arguments, V8 can inline the call.
        return args.length === 3 ? next().call(this, args[0], request, args[2]) : apply(next(), this, args);
      } finally {
        leaveUnstored(request);
      }
    } as Emit;
  }

  /** The request that this event of a server is the start of. It never throws. */
  #start(
    server: EventEmitter,
    name: unknown,
    first: unknown,
    second: unknown,
  ): RequestStore | typeof SKIPPED | undefined {
    try {
      if (name === 'stream') return this.#startStream(server, first as EventEmitter, Object(second));
      if (STARTS_REQUEST.has(name))
        return this.#startRequest(server, first as IncomingMessage, second as ServerResponse);
    } catch {
      // The program emitted an event of that name itself.
    }
    return undefined;
  }

  #startRequest(server: EventEmitter, request: IncomingMessage, response: ServerResponse) {
    if (request.httpVersionMajor === 2) return this.#noteCompatible(request, response);
    const { method, url, socket } = request;
    // A listener of one event has emitted another.
    if (typeof method !== 'string' || typeof url !== 'string' || StoreNote.of(request)) return undefined;
    cell.unstored.paths = pathsOf(server);
    followTraces(server);
    const choice = this.#sampling.choose(url);
    if (choice === 'skipped') return SKIPPED;

    const store = new RequestStore(server, method, url, socket);
    response.on('finish', () => this.#end(store));
    store.attach(request, response);
    store.isDrawn = choice === 'drawn';
    store.start();
    this.#arrivals.onRequest(store, socket);
    return store;
  }

  #startStream(server: EventEmitter, stream: EventEmitter, headers: IncomingHttpHeaders) {
    const { ':method': method, ':path': url = '', 'content-type': type } = headers;
    if (typeof method !== 'string' || StoreNote.of(stream)) return undefined;
    this.#wrap(Object.getPrototypeOf(stream), storedEmit);
    const store = new RequestStore(server, method, String(url));
    stream.on('close', () => this.#end(store));
    StoreNote.put(stream, store);
    store.headers = headers;
    if (type?.startsWith('application/grpc')) store.operation = grpcMethodOf(store.url);
    policy.noteStarts(1);
    store.start();
    this.#arrivals.onRequest(store);
    return store;
  }

  /** HTTP/2 makes the request and response of its compatibility API inside the stream's event. */
  #noteCompatible(request: IncomingMessage, response: object): undefined {
    const store = StoreNote.of(Reflect.get(request, 'stream'));
    if (!store || store.isOver) return;
    store.attach(request, response);
    this.#wrap(Object.getPrototypeOf(request), storedEmit);
  }
}

const emitAtStart = (store: RequestStore, emit: Emit, server: EventEmitter, ...args: unknown[]): unknown =>
  runAs(store, emit, server, args, true);

const isOfBody = (name: unknown): boolean => name === 'data' || name === 'end' || name === 'readable';

function emitAs(
  store: RequestStore | undefined,
  emit: Emit,
  message: EventEmitter,
  ...args: unknown[]
): boolean {
  if (store === undefined) return apply(emit, message, args);
  if (args[0] === 'data') store.operation ??= operationInBody(args[1]);
  return runAs(store, emit, message, args) as boolean;
}

/** Node's own listener for the end of a request that was answered before that. */
let clearIncoming: unknown;

/** Most requests have no body that the program waits for. */
function isUnheard(request: object, name: unknown): boolean {
  if (name !== 'end' && name !== 'readable') return name !== 'data';
  const { _events: events } = request as { _events?: Record<string, { name?: string } | undefined> };
  const listener = name === 'end' ? events?.end : events?.readable;
  if (clearIncoming === undefined && listener?.name === 'clearIncoming') clearIncoming = listener;
  return listener === undefined || listener === clearIncoming;
}

/** Node emits a request's later chunks, and its end, in the context of the connection. */
const requestEmit = (next: () => Emit): Emit =>
  function emit(...args) {
    if (isUnheard(this, args[0])) return apply(next(), this, args);
    const needsStore =
      !mayRunUnstored() ||
      (RequestStore.openFollowed > 0 && StoreNote.of(this)?.isOver === false) ||
      (args[0] === 'data' && operationInBody(args[1]) !== undefined);
    if (needsStore) return emitAs(storeFor(this), next(), this, ...args);
    enterUnstored(this);
    try {
      return apply(next(), this, args);
    } finally {
      leaveUnstored(this);
    }
  };

/** The same for HTTP/2, where every request has a store. */
const storedEmit = (next: () => Emit): Emit =>
  function emit(...args) {
    const store = isOfBody(args[0]) ? StoreNote.of(this) : undefined;
    return emitAs(store?.isOver ? undefined : store, next(), this, ...args);
  };
