// Keeps on a request what its router knows of it, in a private field, which the program cannot see.
import { Given } from '../../model/given.js';

export class RouterNote extends Given {
  /** The watchdog finds the field by this name. */
  static readonly field = '#router';
  #router: object | undefined;

  static of(request: object): object | undefined {
    return #router in request ? request.#router : undefined;
  }

  static put(request: object, router: object): void {
    (#router in request ? request : new RouterNote(request)).#router = router;
  }
}
