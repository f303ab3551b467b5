// Keeps its store on a request or an HTTP/2 stream, in a private field. As the value of a WeakMap, a store
// would carry its request through each minor collection.
import { Given } from '../../model/given.js';
import type { RequestStore } from './request-store.js';

export class StoreNote extends Given {
  #store: RequestStore | undefined;

  /** A program can emit anything as a request. */
  static of(request: unknown): RequestStore | undefined {
    return typeof request === 'object' && request !== null && #store in request ? request.#store : undefined;
  }

  static put(request: object, store: RequestStore): void {
    (#store in request ? request : new StoreNote(request)).#store = store;
  }
}
