export type Emit = (this: NodeJS.EventEmitter, ...args: unknown[]) => boolean;

/**
 * Gives a prototype an `emit` of its own, until the result is called. `wrap` gets a
 * function that finds the `emit` to call, since `node:domain` replaces the inherited one when it loads.
 */
export function wrapEmit(prototype: { emit?: unknown }, wrap: (next: () => Emit) => Emit): () => void {
  const own = Object.hasOwn(prototype, 'emit') ? (prototype.emit as Emit) : undefined;
  const inherited = Object.getPrototypeOf(prototype);
  const emit = wrap(() => own ?? inherited.emit);
  Reflect.defineProperty(prototype, 'emit', {
    value: emit,
    enumerable: true,
    configurable: true,
    writable: true,
  });
  return () => {
    // Another may have stood in for ours since, and still calls it.
    if (prototype.emit !== emit) return;
    if (own) prototype.emit = own;
    else Reflect.deleteProperty(prototype, 'emit');
  };
}
