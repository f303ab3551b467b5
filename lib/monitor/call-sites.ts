// A small integer. After Infinity, V8 keeps `Error` as a hash table, and `instanceof Error` is ten times slower.
const MOST_FRAMES = 100_000;

/** The calls that are on the stack now, without the async functions that only await them. */
export function callSites(): NodeJS.CallSite[] {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder: { stack?: unknown } = {};
  // Reflect.set fails quietly under --frozen-intrinsics.
  Reflect.set(Error, 'stackTraceLimit', MOST_FRAMES);
  Reflect.set(Error, 'prepareStackTrace', (_: Error, sites: NodeJS.CallSite[]) => sites);
  Error.captureStackTrace(holder);
  const { stack } = holder;
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  return Array.isArray(stack) ? stack.filter((site) => !site.isAsync()) : [];
}
