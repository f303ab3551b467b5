// Where on a request or a label each clue to its name is. JavaScript reads them when a stretch ends.
// The watchdog follows the same properties through the heap while the thread is stuck.
import type { Clues } from '../../model/routes.js';
import { RouterNote } from './router-note.js';

const ROUTER = RouterNote.field;
const NEXT_META = Symbol.for('NextInternalRequestMeta');

type CluePath = readonly [clue: keyof Clues, ...properties: (string | symbol)[]];

/** For each clue, the first path that leads to a value counts. An array on the way holds names and values in turn. */
const CLUE_PATHS: readonly CluePath[] = [
  ['operation', 'operation'],
  ['operation', 'http', 'operation'],
  ['method', 'http', 'method'],
  ['method', 'http', 'request', 'method'],
  ['url', 'http', 'url'],
  ['url', 'http', 'request', 'originalUrl'],
  ['url', 'http', 'request', ROUTER, 'originalUrl'],
  ['url', 'http', 'request', 'url'],
  ['varying', 'http', 'paths', 'varying'],
  ['mounts', 'http', 'paths', 'mounts'],
  ['expressApp', 'http', 'request', 'app'],
  ['expressRoute', 'http', 'request', 'route'],
  ['status', 'http', 'response', 'statusCode'],
  ['pattern', 'http', 'request', NEXT_META, 'match', 'definition', 'pathname'],
  ['pattern', 'http', 'request', ROUTER, 'honoPath'],
  ['fastifyPattern', 'http', 'request', ROUTER, 'routeOptions', 'url'],
  // The watchdog calls no getter, and knows a symbol by its description.
  ['fastifyPattern', 'http', 'request', ROUTER, 'fastify.context', 'config', 'url'],
  ['expressPattern', 'http', 'request', 'route', 'path'],
  ['expressBaseUrl', 'http', 'request', 'baseUrl'],
  ['expressUrl', 'http', 'request', 'url'],
  ['koaPattern', 'http', 'request', ROUTER, '_matchedRoute'],
  ['koaMount', 'http', 'request', ROUTER, 'mountPath'],
  ['traceId', 'http', 'span', 'traceId'],
  ['traceparent', 'http', 'headers', 'traceparent'],
  ['traceparent', 'http', 'request', 'rawHeaders', 'traceparent'],
];

export const pathsAsText = (): string =>
  CLUE_PATHS.map((path) => path.map((name) => (name as symbol).description ?? name).join(' ')).join('\n');

function propertyOf(object: object, name: string | symbol): unknown {
  if (name === ROUTER) return RouterNote.of(object);
  if (!Array.isArray(object)) return (object as Record<PropertyKey, unknown>)[name];
  for (let index = 0; index < object.length; index += 2) {
    const key: string = object[index];
    if (key.length === (name as string).length && key.toLowerCase() === name) return object[index + 1];
  }
  return undefined;
}

export function cluesOf(work: object): Clues {
  const clues: Record<string, unknown> = {};
  for (const path of CLUE_PATHS) {
    try {
      let value: unknown = clues[path[0]] === undefined ? work : undefined;
      for (let index = 1; index < path.length && value; index++)
        value = propertyOf(value as object, path[index]);
      if (value) clues[path[0]] = value;
    } catch {
      // A getter of the program's threw.
    }
  }
  return clues;
}
