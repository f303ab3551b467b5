// Most workers, scripts and child processes never see a socket or a label, and are spared compiling
// the code that follows requests.
import { reconfigureProbes, requests } from '../../monitor/probe.js';
import type { Following } from '../../monitor/requests/current-work.js';
import type { RequestSource } from '../../monitor/requests/requests.js';
import { beforeFirstWork } from '../../monitor/work-channels.js';

const { queueMicrotask } = globalThis;
const { random } = Math;
const { get, set } = Reflect;

/** That code keeps built-ins as it loads, and must not get the fakes that the program has installed by then. */
function withOriginal<Result>(owner: object, name: string, original: unknown, load: () => Result): Result {
  const present = get(owner, name);
  if (present === original) return load();
  set(owner, name, original);
  try {
    return load();
  } finally {
    set(owner, name, present);
  }
}

/** The result is empty until the thread's first work, and names nothing. Its callbacks can be set at once. */
export function awaitRequests(following: Following): RequestSource {
  const source = {} as RequestSource;
  const start = (): RequestSource => requests().requestContext(following, source);
  beforeFirstWork(() => {
    withOriginal(globalThis, 'queueMicrotask', queueMicrotask, () =>
      withOriginal(Math, 'random', random, start),
    );
    reconfigureProbes();
  });
  return source;
}
