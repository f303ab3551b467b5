// Runs what Node's HTTP/1 and HTTP/2 servers call for a request as part of that request.
import type { EventEmitter } from 'node:events';
import type { IncomingHttpHeaders, IncomingMessage, Server } from 'node:http';
import type { Socket } from 'node:net';
import process from 'node:process';
import { grpcMethodOf } from '../../model/routes.js';
import { type Emit, wrapEmit } from '../wrap-emit.js';
import type { Arrivals } from './arrivals.js';
import { cell, runAs } from './current-work.js';
import { followServer, followTraces } from './frameworks.js';
import { operationInBody } from './graphql.js';
import { connectionOf, endRequest, RequestStore, storeOf, storeOfStream } from './open-requests.js';

const { apply } = Reflect;

export interface HttpMessage {
  request: IncomingMessage;
  response: object;
  socket: EventEmitter;
  server: Server;
}

export class Servers {
  readonly #onAnswer: (store: RequestStore) => void;
  readonly #arrivals: Arrivals;
  readonly #known = new WeakSet<object>();
  /** By prototype. */
  readonly #unwrap = new Map<object, () => void>();
  #latestServer: object | undefined;
  /** Node announces a request just before its server emits it. */
  #announced: RequestStore | undefined;

  constructor(onAnswer: (store: RequestStore) => void, arrivals: Arrivals) {
    this.#onAnswer = onAnswer;
    this.#arrivals = arrivals;
  }

  onRequest({ request, response, socket, server }: HttpMessage): void {
    if (server !== this.#latestServer) this.#meet(server);
    const store = new RequestStore(
      connectionOf(socket, server),
      request.method as string,
      request.url as string,
    );
    store.request = request;
    store.response = response;
    this.#announced = store;
    followTraces(server);
    this.#arrivals.onRequest(store, request, socket as Socket);
  }

  onResponse({ request, socket }: HttpMessage): void {
    const store = endRequest(request, socket);
    if (store) this.#onAnswer(store);
  }

  /** Before Node 22, this is all that an HTTP/2 server announces. */
  onSocket({ socket }: { socket: { server?: EventEmitter } }): void {
    const { server } = socket;
    if (server && !this.#known.has(server) && 'updateSettings' in server) this.#meet(server);
  }

  stop(): void {
    for (const unwrap of this.#unwrap.values()) unwrap();
  }

  #meet(server: EventEmitter): void {
    this.#latestServer = server;
    if (this.#known.has(server)) return;
    this.#known.add(server);
    this.#wrap(Object.getPrototypeOf(server), (next) => this.#serverEmit(next));
    const { IncomingMessage } = process.getBuiltinModule('node:http');
    this.#wrap(IncomingMessage.prototype, bodyEmit(storeOf));
    followServer(server);
  }

  #wrap(prototype: object, wrap: (next: () => Emit) => Emit): void {
    if (!this.#unwrap.has(prototype)) this.#unwrap.set(prototype, wrapEmit(prototype, wrap));
  }

  #serverEmit(next: () => Emit): Emit {
    const servers = this;
    return function emit(...args) {
      const store = servers.#storeFor(this, args);
      return store ? runAs(store, next(), this, args, true) : apply(next(), this, args);
    } as Emit;
  }

  /** The request that this event of a server is the start of. It never throws. */
  #storeFor(server: EventEmitter, args: unknown[]): RequestStore | undefined {
    const store = this.#announced;
    this.#announced = undefined;
    if (store !== undefined && store.request === args[1]) return store;
    try {
      if (args[0] === 'stream') return this.#openStream(server, args[1] as EventEmitter, Object(args[2]));
      if (args[0] === 'request') this.#noteCompatible(args[1] as IncomingMessage, args[2] as object);
    } catch {
      // The program emitted an event of that name itself.
    }
    return undefined;
  }

  #openStream(
    server: EventEmitter,
    stream: EventEmitter,
    headers: IncomingHttpHeaders,
  ): RequestStore | undefined {
    const { ':method': method, ':path': url = '', 'content-type': type } = headers;
    if (typeof method !== 'string' || storeOfStream(stream)) return undefined;
    this.#wrap(Object.getPrototypeOf(stream), bodyEmit(storeOfStream));
    const connection = connectionOf(stream, server);
    const store = new RequestStore(connection, method, String(url));
    store.headers = headers;
    if (type?.startsWith('application/grpc')) store.operation = grpcMethodOf(store.url);
    connection.endAllOnClose();
    stream.on('close', () => this.#onAnswer(store));
    return store;
  }

  /** HTTP/2 makes the request and response of its compatibility API inside the stream's event. */
  #noteCompatible(request: IncomingMessage, response: object): void {
    const store = storeOf(request);
    if (!store?.headers || store !== cell.entered) return;
    store.request = request;
    store.response = response;
    this.#wrap(Object.getPrototypeOf(request), bodyEmit(storeOf));
  }
}

/** Node emits a request's later chunks, and its end, in the context of the connection. */
function bodyEmit(find: (message: IncomingMessage) => RequestStore | undefined) {
  return (next: () => Emit): Emit =>
    function emit(...args) {
      const name = args[0];
      const isOfBody = name === 'data' || name === 'end' || name === 'readable';
      const store = isOfBody ? find(this as IncomingMessage) : undefined;
      if (store === undefined) return apply(next(), this, args);
      if (name === 'data' && !store.hasBody) {
        store.hasBody = true;
        store.operation ??= operationInBody(args[1]);
      }
      return runAs(store, next(), this, args) as boolean;
    };
}
