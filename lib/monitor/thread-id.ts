import { binding } from './addon.js';

/** A main thread is spared loading `node:worker_threads` and the streams that come with it. */
export function currentThreadId(): number {
  return binding().hasDefaultLoop
    ? 0
    : (require('node:worker_threads') as typeof import('node:worker_threads')).threadId;
}
