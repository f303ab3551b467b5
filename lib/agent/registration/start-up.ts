import { performance } from 'node:perf_hooks';
import { setImmediate, setTimeout } from 'node:timers';

// An application that uses node:fs/promises without a pause looks like the loader.
const LONGEST_LOADING = 10_000;
const FILE_READS = ['FSReqPromise', 'CloseReq'];

/**
 * Calls `done` once the entry point and its imports have been evaluated. Node has no event for that,
 * but until then its loader of ES modules always has a file read under way.
 */
export function afterStartUp(done: () => void): void {
  const deadline = performance.now() + LONGEST_LOADING;
  const look = (): void => {
    const loading = process.getActiveResourcesInfo().some((name) => FILE_READS.includes(name));
    if (loading && performance.now() < deadline) setImmediate(look).unref();
    else done();
  };
  setTimeout(look, 1).unref();
}
