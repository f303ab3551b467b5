import type { IncomingMessage } from 'node:http';
import { invalidArgument } from '../model/errors.js';
import type { Wait } from '../model/wait.js';
import { tryBinding } from './addon.js';
import type { ContextSource } from './contexts.js';
import { Monitor } from './monitor.js';
import { readOptions } from './options.js';
import { Probe, requests } from './probe.js';

let measure: ((request: IncomingMessage) => Wait) | undefined;

function startMeasuring(): NonNullable<typeof measure> {
  if (tryBinding() instanceof Error) return () => ({ queued: 0, blocked: 0, behind: null, estimated: true });
  const { requestContext, noteAnswer, waitOfRequest } = requests();
  const source = requestContext('unhooked');
  source.onAnswer = noteAnswer;
  const settings = { ...readOptions({ timers: false }), context: source as ContextSource };
  // Blocks are told apart only while a monitor has a listener.
  new Monitor(Probe.shared(), settings).on('stall', () => {});
  return waitOfRequest;
}

/**
 * How long a request of `node:http` has waited for the event loop, and behind what. The first call
 * starts a monitor for that purpose, which lasts as long as the thread.
 */
export function waitOf(request: IncomingMessage): Wait {
  if (typeof request?.httpVersion !== 'string')
    throw invalidArgument('request', "a request of node:http, such as Fastify's request.raw", request);
  measure ??= startMeasuring();
  return measure(request);
}
