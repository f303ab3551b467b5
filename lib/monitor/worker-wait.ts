const { apply } = Reflect;

/**
 * A pool's worker never returns to its loop: between tasks it sleeps in `Atomics.wait`, with no time
 * limit. This has `around` run each such wait, until the result is called.
 */
export function onEndlessWait(around: <Result>(wait: () => Result) => Result): () => void {
  const original = Atomics.wait;
  let active = true;

  function wait(...args: unknown[]): unknown {
    const sleep = (): unknown => apply(original, Atomics, args);
    const timeout = args[3];
    return active && (timeout === undefined || timeout === Infinity) ? around(sleep) : sleep();
  }

  // Reflect.set fails quietly under --frozen-intrinsics.
  Reflect.set(Atomics, 'wait', Object.defineProperty(wait, 'length', { value: original.length }));
  return () => {
    active = false;
    if (Atomics.wait === (wait as unknown)) Reflect.set(Atomics, 'wait', original);
  };
}
