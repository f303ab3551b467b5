import { executionAsyncId } from 'node:async_hooks';
import type { Phase } from '../model/phases.js';
import { callSites } from './call-sites.js';
import { perfHooks } from './timeline.js';

/** Node runs the preloads and a CommonJS main script under this id. */
const MAIN_SCRIPT_ID = 1;

/** libuv does not say where it is, so until the first mark the call stack has to. */
export function startingPhase(): Phase {
  if (Reflect.get(process, '_exiting')) return 'exit';
  if (executionAsyncId() === MAIN_SCRIPT_ID || perfHooks().performance.nodeTiming.loopStart < 0)
    return 'main';

  const nodeFrames = callSites().filter((site) => site.getFileName()?.startsWith('node:'));
  const names = nodeFrames.map((site) => site.getFunctionName());
  if (names.includes('processTimers')) return 'timers';
  if (names.includes('processImmediate')) return 'check';
  // An ES module, or a worker's script, may be evaluated once the loop is already turning.
  return nodeFrames.some((site) => site.getFileName()?.startsWith('node:internal/modules/'))
    ? 'main'
    : 'poll';
}
