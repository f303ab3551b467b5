// These packages leave nothing on Node's request, so each is asked in its own way.
import type { EventEmitter } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { resolve } from 'node:path';
import process from 'node:process';
import type { Foreign } from './clues.js';
import { currentRequest, runLabelled } from './current-work.js';
import { type SpanContext, storeFor } from './request-store.js';
import { RouterNote } from './router-note.js';

/** Node tells nobody that it has loaded a package, so the list is looked through as sockets are made. */
const LOOKS = { first: 32, thenEvery: 1024 };
const OPENTELEMETRY_API = Symbol.for('opentelemetry.js.api.1');
const ACTIVE_SPAN = Symbol.for('OpenTelemetry Context Key SPAN');

export interface Fastify {
  addHook(
    name: 'onRequest',
    hook: (request: { raw: object }, reply: unknown, done: () => void) => void,
  ): void;
}

export function followFastify(fastify: Fastify): void {
  fastify.addHook('onRequest', function loopscope(request, _, done) {
    RouterNote.put(request.raw, request);
    done();
  });
}

type Method = (this: Foreign, ...args: Foreign[]) => Foreign;

const patched = new WeakSet<object>();

/** Does nothing to a version that lacks the method. */
function patch(target: Foreign, name: string, wrap: (original: Method) => Method): void {
  if (typeof target?.[name] !== 'function' || patched.has(target[name])) return;
  target[name] = wrap(target[name]);
  patched.add(target[name]);
}

function followKoa(Application: Foreign): void {
  patch(Application.prototype, 'createContext', (original) => {
    return function createContext(...args) {
      const context = original.apply(this, args);
      if (Object.isExtensible(args[0])) RouterNote.put(args[0], context);
      return context;
    };
  });
}

/** A client can send any name, so only events that have a listener are labelled. */
function followSocketIo({ StrictEventEmitter }: Foreign): void {
  patch(StrictEventEmitter?.prototype, 'emitUntyped', (original) => {
    return function emitUntyped(...args) {
      const isHeard = typeof args[0] === 'string' && this.listenerCount(args[0]) > 0;
      return isHeard ? runLabelled(args[0], original, this, args, true) : original.apply(this, args);
    };
  });
}

function followBullMq({ Worker }: Foreign): void {
  patch(Worker?.prototype, 'callProcessJob', (original) => {
    return function callProcessJob(...args) {
      return runLabelled(`${this.name} ${args[0]?.name}`, original, this, args, true);
    };
  });
}

/** Middleware comes first among the matches, and takes `next` as well. */
function honoPathOf(matches: Foreign): string | undefined {
  let route: Foreign;
  for (let index = 0; index < matches?.length && !(route?.handler?.length < 2); index++)
    route = matches[index]?.[0]?.[1];
  return route?.path === '/*' ? undefined : route?.path;
}

/** Its first match chooses a router, whose own `match` then takes the place of this one. */
function followHono({ SmartRouter }: Foreign): void {
  const noteRoute = (original: Method): Method =>
    function match(...args) {
      const result = original.apply(this, args);
      if (this.match !== match) patch(this, 'match', noteRoute);
      const request = currentRequest();
      // An application can ask itself for another path.
      if (request && !Reflect.has(Object(RouterNote.of(request)), 'honoPath'))
        RouterNote.put(request, { honoPath: honoPathOf(result?.[0]) });
      return result;
    };
  patch(SmartRouter?.prototype, 'match', noteRoute);
}

const PACKAGES: [file: RegExp, follow: (exports: Foreign) => void][] = [
  [/[\\/]koa[\\/]lib[\\/]application\.js$/, followKoa],
  [/[\\/]socket\.io[\\/]dist[\\/]typed-events\.js$/, followSocketIo],
  [/[\\/]bullmq[\\/]dist[\\/]cjs[\\/]classes[\\/]worker\.js$/, followBullMq],
  [/[\\/]hono[\\/]dist[\\/]cjs[\\/]router[\\/]smart-router[\\/]router\.js$/, followHono],
];
const ANY_PACKAGE = new RegExp(PACKAGES.map(([file]) => file.source).join('|'));

let sockets = 0;
let filesSeen = 0;

/** A program without sockets is spared loading that module. */
const createRequire = (file: string): NodeJS.Require => require('node:module').createRequire(file);

function lookThroughModules(): void {
  const { cache } = createRequire(process.execPath);
  const files = Object.keys(cache);
  for (const name of files.slice(filesSeen).filter((each) => ANY_PACKAGE.test(each)))
    PACKAGES.find(([file]) => file.test(name))?.[1](cache[name]?.exports);
  filesSeen = files.length;
}

export function followLoadedPackages(): void {
  if (++sockets <= LOOKS.first || sockets % LOOKS.thenEvery === 0) lookThroughModules();
}

/** Node has no list of the ES modules that it has loaded, but `require` gives the same instance of one. */
function followImportedHono(): void {
  const requireAsApp = createRequire(resolve(process.argv[1] ?? 'index.js'));
  const commonJs = requireAsApp.resolve('hono/router/smart-router');
  if (!requireAsApp.cache[commonJs]) followHono(requireAsApp(commonJs.replace(/(?<=dist)[\\/]cjs/, '')));
}

/** For a server's first request, by when its framework has been loaded. */
export function followServer(server: EventEmitter): void {
  try {
    filesSeen = 0;
    lookThroughModules();
    // That is how the listener of @hono/node-server calls the application.
    if (server.listeners('request').some((listener) => `${listener}`.includes('fetchCallback(')))
      followImportedHono();
  } catch {
    // It is bundled, and its requests go by their paths.
  }
}

const tracerContext = (): Foreign => (globalThis as Foreign)[OPENTELEMETRY_API]?.context;

function noteSpan(request: IncomingMessage): void {
  try {
    const span = tracerContext().active().getValue(ACTIVE_SPAN);
    const { traceId, spanId, traceFlags }: SpanContext = span?.spanContext() ?? {};
    const store = storeFor(request);
    // An id of zeros means that there is no trace.
    if (!store || !/[1-9a-f]/.test(traceId ?? '')) return;
    store.span = { traceId, spanId, traceFlags };
    store.openSpan = span;
  } catch {
    // OpenTelemetry has been shut down.
  }
}

/** OpenTelemetry starts a request's span around the server's 'request' event. */
export function followTraces(server: EventEmitter): void {
  if (!tracerContext()) return;
  if (server.listenerCount('request', noteSpan) === 0) server.prependListener('request', noteSpan);
}
