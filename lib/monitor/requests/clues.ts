// Where on a request each clue to its name is. JavaScript reads them when a stretch ends. The
// watchdog follows the same properties through the heap while the thread is stuck.
import type { Clues } from '../../model/routes.js';
import { RouterNote } from './router-note.js';

const NEXT_META = Symbol.for('NextInternalRequestMeta');
const PATHS = Symbol('paths');

// biome-ignore lint/suspicious/noExplicitAny: other packages' objects, of any version
export type Foreign = any;

interface Steps {
  routerOf(request: Foreign): Foreign;
  headerOf(rawHeaders: Foreign, name: string): Foreign;
  either(first: Foreign, second: Foreign): Foreign;
}

function read(work: Foreign, { routerOf, headerOf, either }: Steps): Clues {
  const { http } = work;
  const { request, paths } = http;
  const route = request?.route;
  const router = routerOf(request);
  return {
    operation: either(work.operation, http.operation),
    method: either(http.method, request?.method),
    // A store that was made late may have a URL that koa-mount has cut.
    url: either(either(router?.request?.originalUrl, http.url), either(request?.originalUrl, request?.url)),
    status: http.response?.statusCode,
    varying: paths.varying,
    mounts: paths.mounts,
    pattern: either(request?.[NEXT_META]?.match?.definition?.pathname, router?.honoPath),
    expressRoute: route,
    expressPattern: route?.path,
    expressApp: route && request.app,
    expressBaseUrl: route && request.baseUrl,
    expressUrl: route && request.url,
    koaPattern: router?._matchedRoute,
    koaMount: router?.mountPath,
    // The watchdog calls no getter, and knows a symbol by its description.
    fastifyPattern: either(router?.routeOptions?.url, router?.['fastify.context']?.config?.url),
    traceId: http.span?.traceId,
    traceparent: either(http.headers?.traceparent, headerOf(request?.rawHeaders, 'traceparent')),
  };
}

const IN_JAVASCRIPT: Steps = {
  routerOf: (request) => request && RouterNote.of(request),
  headerOf(rawHeaders, name) {
    for (let index = 0; index < rawHeaders?.length; index += 2) {
      const key: string = rawHeaders[index];
      if (key.length === name.length && key.toLowerCase() === name) return rawHeaders[index + 1];
    }
  },
  either: (first, second) => first ?? second,
};

export function cluesOf(store: { method?: string; url: string }): Clues {
  try {
    return read(store, IN_JAVASCRIPT);
  } catch {
    // A getter of the program's threw.
    return { method: store.method, url: store.url };
  }
}

/** Stands in for any value, and knows by which properties it was reached. */
const tracer = (paths: string[]): Foreign =>
  new Proxy(paths, {
    get: (_, key) =>
      key === PATHS ? paths : tracer([`${paths} ${(key as symbol).description ?? String(key)}`]),
  });

/** A line for each way to a clue: its name and the properties. The first way that leads to text counts. */
export function pathsAsText(): string {
  const clues = read(tracer(['']), {
    routerOf: (request) => request[RouterNote.field],
    headerOf: (rawHeaders, name) => rawHeaders[name],
    either: (first, second) => tracer([...first[PATHS], ...second[PATHS]]),
  });
  return Object.entries(clues)
    .flatMap(([clue, value]) => (value as Foreign)[PATHS].map((path: string) => clue + path))
    .join('\n');
}
