/**
 * Calls `mark` when the loop runs out of work, and both before and after the program's own exit
 * listeners. Returns a function that undoes this.
 */
export function onLoopExit(mark: () => void): () => void {
  let active = true;

  function afterListeners(): void {
    if (active) mark();
  }

  function loopEmptied(): void {
    if (!active) return;
    process.off('exit', afterListeners).on('exit', afterListeners);
    mark();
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
    if (active) mark();
  }

  process
    .prependListener('beforeExit', loopEmptied)
    .prependListener('exit', beforeListeners)
    .on('exit', afterListeners);
  return () => {
    active = false;
    process.off('beforeExit', loopEmptied).off('exit', beforeListeners).off('exit', afterListeners);
  };
}
