// Gives the code that runs for an HTTP request a store that names the request.
import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { IncomingMessage } from 'node:http';
import process from 'node:process';
import type { RequestContext } from '../model/stall.js';

export interface RequestSource {
  storage: AsyncLocalStorage<RequestContext>;
  describe(store: RequestContext): RequestContext | undefined;
}

/** Before Node 24, an AsyncLocalStorage runs hooks for every promise and callback. */
export const contextIsCheap: boolean = Number.parseInt(process.versions.node, 10) >= 24;

let source: RequestSource | undefined;

/** Follows this thread's requests from the first call on. */
export function requestContext(): RequestSource {
  if (source) return source;
  const storage = new AsyncLocalStorage<RequestContext>();
  subscribe('http.server.request.start', (message) => {
    const { method = '', url = '' } = (message as { request: IncomingMessage }).request;
    storage.enterWith({ method, route: url.split('?', 1)[0] });
  });
  source = { storage, describe: (store) => store };
  return source;
}
