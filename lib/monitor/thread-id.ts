import { tryBinding } from './addon.js';

/** A main thread is spared loading this, and the streams that come with it. */
export const workerThreads = (): typeof import('node:worker_threads') => require('node:worker_threads');

export function currentThreadId(): number {
  const addon = tryBinding();
  return !(addon instanceof Error) && addon.hasDefaultLoop ? 0 : workerThreads().threadId;
}
