// Fastify, Koa and OpenTelemetry leave nothing on Node's request, so each is asked in its own way.
import type { IncomingMessage, Server } from 'node:http';
import { createRequire } from 'node:module';
import process from 'node:process';
import { type SpanContext, storeOf } from './open-requests.js';

const KOA_APPLICATION = /[\\/]koa[\\/]lib[\\/]application\.js$/;
const OPENTELEMETRY_API = Symbol.for('opentelemetry.js.api.1');
const ACTIVE_SPAN = Symbol.for('OpenTelemetry Context Key SPAN');

interface FastifyRequest {
  raw: IncomingMessage;
  routeOptions?: { url?: string };
}

export interface Fastify {
  addHook(name: 'onRequest', hook: (request: FastifyRequest, reply: unknown, done: () => void) => void): void;
}

export function followFastify(fastify: Fastify): void {
  fastify.addHook('onRequest', function loopscope(request, _, done) {
    const store = storeOf(request.raw);
    if (store) store.pattern = request.routeOptions?.url;
    done();
  });
}

const followedKoas = new WeakSet<object>();

/** Koa announces nothing, but it has been loaded by the time that its server gets a request. */
export function followKoa(): void {
  const { cache } = createRequire(process.execPath);
  for (const file of Object.keys(cache).filter((name) => KOA_APPLICATION.test(name))) {
    const prototype = cache[file]?.exports.prototype;
    const createContext = prototype?.createContext;
    if (!createContext || followedKoas.has(prototype)) continue;
    followedKoas.add(prototype);
    prototype.createContext = function (request: IncomingMessage, ...others: unknown[]) {
      const context = createContext.call(this, request, ...others);
      const store = storeOf(request);
      if (store) store.koaContext = context;
      return context;
    };
  }
}

function noteSpan(request: IncomingMessage): void {
  try {
    const span = Reflect.get(globalThis, OPENTELEMETRY_API).context.active().getValue(ACTIVE_SPAN);
    const { traceId, spanId, traceFlags }: SpanContext = span?.spanContext() ?? {};
    const store = storeOf(request);
    // An id of zeros means that there is no trace.
    if (store && /[1-9a-f]/.test(traceId ?? '')) store.span = { traceId, spanId, traceFlags };
  } catch {
    // OpenTelemetry has been shut down.
  }
}

/** OpenTelemetry starts a request's span around the server's 'request' event. */
export function followTraces(server: Server): void {
  if (!Reflect.get(globalThis, OPENTELEMETRY_API)?.context) return;
  if (server.listenerCount('request', noteSpan) === 0) server.prependListener('request', noteSpan);
}
