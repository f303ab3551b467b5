// What `register` does in each thread. All analysis is left to the collector.
import { getEnvironmentData, setEnvironmentData } from 'node:worker_threads';
import type { CollectorData, ThreadDetails } from '../collector/register/protocol.js';
import { watchStalls } from '../exporters/stall-channel.js';
import { type Monitor, monitor } from '../monitor/monitor.js';
import { openStream } from '../monitor/stream.js';
import { whyNoTimers } from '../monitor/timers.js';
import { hasFailed, noteWorkForCollector, waitForCollector } from './collector-thread.js';
import { type ProcessSetup, setUpProcess } from './process-setup.js';
import { quietly } from './start.js';
import { workerName } from './worker-name.js';

const SETUP_KEY = 'loopscope.register';

const requests = (): typeof import('../monitor/requests/requests.js') =>
  require('../monitor/requests/requests.js');

function streamTo(collector: CollectorData, ownsCollector: boolean): Monitor {
  const { settings, endpoint } = collector;
  const { stallThreshold, hangAfter, logLimit } = settings;
  const timers = settings.timers && whyNoTimers() === undefined;
  const stream = openStream({
    stallThreshold,
    timers,
    profile: false,
    queue: collector.queue,
    allBusyTime: endpoint !== null && settings.profile !== 'off',
    hang: hangAfter === null || logLimit === 0 ? null : { after: hangAfter, every: 2 * hangAfter },
    context: settings.context ? requests().requestContext() : undefined,
    about: { name: workerName(), timers } satisfies ThreadDetails,
    onExit() {
      if (!ownsCollector) return;
      quietly(() => {
        stream.write({ type: 'exit' });
        stream.flush();
        waitForCollector(collector);
      });
    },
  });
  watchStalls(stream.monitor, () => noteWorkForCollector(collector));
  return stream.monitor;
}

/** Without a collector, stalls still go to the diagnostics channel. */
function publishOnly({ settings: { stallThreshold, timers } }: ProcessSetup): void {
  watchStalls(monitor({ stallThreshold, timers }), () => {});
}

export function measureThread(): void {
  let streaming: Monitor | undefined;
  const onCollectorLost = (): void => {
    if (!setup || !streaming) return;
    streaming.stop();
    publishOnly(setup);
  };

  // The first thread sets the process up. Its workers get the result, whatever `env` they are given.
  const fromParent = getEnvironmentData(SETUP_KEY) as { setup: ProcessSetup | null } | undefined;
  const setup = fromParent ? fromParent.setup : setUpProcess(onCollectorLost);
  if (!fromParent) setEnvironmentData(SETUP_KEY, { setup });
  if (!setup || (fromParent && !setup.settings.threads)) return;

  if (!setup.collector || hasFailed(setup.collector)) publishOnly(setup);
  else streaming = streamTo(setup.collector, !fromParent);
}
