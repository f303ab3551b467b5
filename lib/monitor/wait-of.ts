import type { IncomingMessage } from 'node:http';
import { invalidArgument } from '../model/errors.js';
import type { Wait } from '../model/wait.js';

/** Loaded only when needed. */
export const waits = (): typeof import('./waits/waits.js') => require('./waits/waits.js');

let measure: ((request: IncomingMessage) => Wait) | undefined;

/**
 * How long a request of `node:http` has waited for the event loop, and behind what. The first call
 * starts a monitor for that purpose, which lasts as long as the thread.
 */
export function waitOf(request: IncomingMessage): Wait {
  if (typeof request?.httpVersion !== 'string')
    throw invalidArgument('request', "a request of node:http, such as Fastify's request.raw", request);
  measure ??= waits().startMeasuring();
  return measure(request);
}
