// Most workers, scripts and child processes never see a socket or a label, and are spared compiling
// the code that follows requests.
import { reconfigureProbes, requests } from '../../monitor/probe.js';
import type { Following } from '../../monitor/requests/current-work.js';
import type { RequestSource } from '../../monitor/requests/requests.js';
import { beforeFirstWork } from '../../monitor/work-channels.js';

/** The result is empty until the thread's first work, and names nothing. Its callbacks can be set at once. */
export function awaitRequests(following: Following): RequestSource {
  const source = {} as RequestSource;
  beforeFirstWork(() => {
    requests().requestContext(following, source);
    reconfigureProbes();
  });
  return source;
}
