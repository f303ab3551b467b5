// Keeps on a request what its router knows of it, in a private field, which the program cannot see.
import { Given } from '../../model/given.js';

export class RouterNote extends Given {
  /** The watchdog finds the field by this name. */
  static readonly field = '#router';
  #router: object;

  private constructor(request: object, router: object) {
    super(request);
    this.#router = router;
  }

  static of(request: object): object | undefined {
    return #router in request ? request.#router : undefined;
  }

  /** V8 is slow to find that a private field is missing, and few requests pass two routers. */
  static put(request: object, router: object): void {
    try {
      new RouterNote(request, router);
    } catch {
      if (#router in request) request.#router = router;
    }
  }
}
