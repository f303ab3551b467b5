import { EventEmitter } from 'node:events';
import process from 'node:process';

// Shared with any other copy of the package.
const kOurs = Symbol.for('loopscope.exitListener');
// The program may replace the methods of `process`, or the global itself.
const { on, off, prependListener, rawListeners } = EventEmitter.prototype;

export interface ExitMarks {
  /** The loop has run out of work, or the program's exit listeners are about to run. */
  before(): void;
  /** They have run. It can be called more than once. */
  after(): void;
}

/** Our listeners must not bring the program's to the limit at which Node warns of a leak. */
function raiseListenerLimit(): void {
  const descriptor = Object.getOwnPropertyDescriptor(process, '_maxListeners');
  if (descriptor?.get) return;
  let limit: number | undefined = descriptor?.value;
  Reflect.defineProperty(process, '_maxListeners', {
    configurable: true,
    enumerable: true,
    get() {
      const ours = rawListeners.call(process, 'exit').filter((listener) => kOurs in listener).length;
      return limit === 0 || ours === 0 ? limit : (limit ?? EventEmitter.defaultMaxListeners) + ours;
    },
    set(value: number | undefined) {
      limit = value;
    },
  });
}

/** Returns a function that undoes this. */
export function onLoopExit(marks: ExitMarks): () => void {
  let active = true;

  function afterListeners(): void {
    if (active) marks.after();
  }

  function loopEmptied(): void {
    if (!active) return;
    off.call(process, 'exit', afterListeners);
    on.call(process, 'exit', afterListeners);
    marks.before();
  }

  function beforeListeners(): void {
    // process.exit() gives no chance to become the last listener, but it ends by calling this.
    const reallyExit: unknown = Reflect.get(process, 'reallyExit');
    if (typeof reallyExit === 'function') {
      Reflect.set(process, 'reallyExit', (...args: unknown[]) => {
        Reflect.set(process, 'reallyExit', reallyExit);
        afterListeners();
        return reallyExit.apply(process, args);
      });
    }
    if (active) marks.before();
  }

  for (const listener of [beforeListeners, afterListeners]) Reflect.set(listener, kOurs, true);
  raiseListenerLimit();
  prependListener.call(process, 'beforeExit', loopEmptied);
  prependListener.call(process, 'exit', beforeListeners);
  on.call(process, 'exit', afterListeners);
  return () => {
    active = false;
    off.call(process, 'beforeExit', loopEmptied);
    off.call(process, 'exit', beforeListeners);
    off.call(process, 'exit', afterListeners);
  };
}
