// The channels by which Node and packages announce requests and labelled work.
import { channel } from 'node:diagnostics_channel';
import { guarded } from '../model/errors.js';
import { LABEL_CHANNEL } from './label.js';

export const WORK_CHANNELS = {
  listen: 'tracing:net.server.listen:asyncStart',
  serverSocket: 'net.server.socket',
  clientSocket: 'net.client.socket',
  request: 'http.server.request.start',
  fastify: 'fastify.initialization',
  label: LABEL_CHANNEL,
};

interface Subscription {
  listener?(message: unknown): void;
  stop(): void;
}

const subscriptions = new Map<string, Subscription>();
let awaited: (() => void) | undefined;

/** The subscription holds the channel, which Node would otherwise drop. */
function subscribe(name: string): Subscription {
  const held = channel(name);
  const subscription: Subscription = {
    stop() {
      held.unsubscribe(onMessage);
      if (subscriptions.get(name) === subscription) subscriptions.delete(name);
    },
  };
  const onMessage = guarded((message: unknown) => {
    startAwaited();
    subscription.listener?.(message);
  });
  held.subscribe(onMessage);
  subscriptions.set(name, subscription);
  return subscription;
}

/** Gives a channel its one listener, until the result is called. */
export function listen<Message>(name: string, listener: (message: Message) => void): () => void {
  const subscription = subscriptions.get(name) ?? subscribe(name);
  subscription.listener = listener;
  return subscription.stop;
}

/** Calls `start` at the first message on any of the channels. A listener that it adds still gets that message. */
export function beforeFirstWork(start: () => void): void {
  awaited = start;
  for (const name of Object.values(WORK_CHANNELS)) if (!subscriptions.has(name)) subscribe(name);
}

export function startAwaited(): void {
  const start = awaited;
  awaited = undefined;
  start?.();
}
