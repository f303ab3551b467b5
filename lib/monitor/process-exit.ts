// Marks where the loop ends, and where the program's exit listeners do.
import { EventEmitter } from 'node:events';
import process from 'node:process';
import { wrapEmit } from './wrap-emit.js';

// The program may replace the methods of `process`, the global itself, or any built-in.
const { on, off, prependListener } = EventEmitter.prototype;
const { apply, get, set } = Reflect;

export interface ExitMarks {
  /** The loop has run out of work, or the program's exit listeners are about to run. */
  before(): void;
  /** They have run. It can be called more than once. */
  after(): void;
}

/** A listener that calls `process.exit()` never returns, but that ends by calling `reallyExit`. */
function beforeReallyExit(work: () => void): void {
  const reallyExit: unknown = get(process, 'reallyExit');
  if (typeof reallyExit !== 'function') return;
  set(process, 'reallyExit', (...args: unknown[]) => {
    set(process, 'reallyExit', reallyExit);
    work();
    return apply(reallyExit, process, args);
  });
}

function markByListeners({ before, after }: ExitMarks): () => void {
  function loopEmptied(): void {
    apply(off, process, ['exit', after]);
    apply(on, process, ['exit', after]);
    before();
  }
  function exiting(): void {
    beforeReallyExit(after);
    before();
  }

  prependListener.call(process, 'beforeExit', loopEmptied);
  prependListener.call(process, 'exit', exiting);
  on.call(process, 'exit', after);
  return () => {
    off.call(process, 'beforeExit', loopEmptied);
    off.call(process, 'exit', exiting);
    off.call(process, 'exit', after);
  };
}

/** The program can neither count nor remove these marks. */
function markByEmit({ before, after }: ExitMarks): () => void {
  return wrapEmit(
    Object.getPrototypeOf(process),
    (next) =>
      function emit(...args) {
        const name = this === process ? args[0] : undefined;
        if (name === 'exit') beforeReallyExit(after);
        if (name === 'exit' || name === 'beforeExit') before();
        try {
          return apply(next(), this, args);
        } finally {
          if (name === 'exit') after();
        }
      },
  );
}

/**
 * Code that took `process.emit` before us calls past our wrapper. Most replaces it at once, but
 * signal-exit takes it on import, which leaves one of these, and replaces it later.
 */
const emitIsTaken = (): boolean =>
  Object.hasOwn(process, 'emit') ||
  '__signal_exit_emitter__' in process ||
  Symbol.for('signal-exit emitter') in globalThis;

/** Returns a function that undoes this. */
export function onLoopExit(marks: ExitMarks, isPreloaded = false): () => void {
  let active = true;
  const undo = (isPreloaded && !emitIsTaken() ? markByEmit : markByListeners)({
    before() {
      if (active) marks.before();
    },
    after() {
      if (active) marks.after();
    },
  });
  return () => {
    active = false;
    undo();
  };
}
