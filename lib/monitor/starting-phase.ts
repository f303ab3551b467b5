import { performance } from 'node:perf_hooks';
import type { Phase } from '../model/phases.js';

// A small integer. After Infinity, V8 keeps `Error` as a hash table, and `instanceof Error` is ten times slower.
const MOST_FRAMES = 100_000;

function callSites(): NodeJS.CallSite[] {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const holder: { stack?: unknown } = {};
  // Reflect.set fails quietly under --frozen-intrinsics.
  Reflect.set(Error, 'stackTraceLimit', MOST_FRAMES);
  Reflect.set(Error, 'prepareStackTrace', (_: Error, sites: NodeJS.CallSite[]) => sites);
  Error.captureStackTrace(holder);
  const { stack } = holder;
  Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
  Reflect.set(Error, 'prepareStackTrace', prepareStackTrace);
  return Array.isArray(stack) ? stack : [];
}

/** libuv does not say where it is, so until the first mark the call stack has to. */
export function startingPhase(): Phase {
  if (Reflect.get(process, '_exiting')) return 'exit';
  if (performance.nodeTiming.loopStart < 0) return 'main';

  const nodeFrames = callSites().filter(
    (site) =>
      site.getFileName()?.startsWith('node:') && !Reflect.apply(Reflect.get(site, 'isAsync'), site, []),
  );
  const names = nodeFrames.map((site) => site.getFunctionName());
  if (names.includes('processTimers')) return 'timers';
  if (names.includes('processImmediate')) return 'check';
  // An ES module, or a worker's script, may be evaluated once the loop is already turning.
  return nodeFrames.some((site) => site.getFileName()?.startsWith('node:internal/modules/'))
    ? 'main'
    : 'poll';
}
