// A small integer. After Infinity, V8 keeps `Error` as a hash table, and `instanceof Error` is ten times slower.
const MOST_FRAMES = 100_000;

/** The innermost calls on the stack, and then the async functions that await them. */
export function callsAndAwaits(most: number): NodeJS.CallSite[] {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder: { stack?: unknown } = {};
  // Reflect.set fails quietly under --frozen-intrinsics.
  Reflect.set(Error, 'stackTraceLimit', most);
  Reflect.set(Error, 'prepareStackTrace', (_: Error, sites: NodeJS.CallSite[]) => sites);
  Error.captureStackTrace(holder);
  const { stack } = holder;
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  return Array.isArray(stack) ? stack : [];
}

/** The calls that are on the stack now, without the async functions that only await them. */
export const callSites = (): NodeJS.CallSite[] =>
  callsAndAwaits(MOST_FRAMES).filter((site) => !site.isAsync());
