// The monitors that are compared, each behind the same switch.
import { createRequire } from 'node:module';
import { monitorEventLoopDelay } from 'node:perf_hooks';

export const require = createRequire(import.meta.url);
export const loopscope = (): typeof import('../dist/index.js') => require('../dist/index.js');

export interface Running {
  stop(): void;
  /** The largest delay seen, in milliseconds. */
  maxDelay?(): number;
}

function ours(prepare: (loop: import('../dist/index.js').Monitor) => void, profile = false): Running {
  const loop = loopscope().monitor({ profile });
  prepare(loop);
  return { stop: () => loop.stop(), maxDelay: () => loop.snapshot().delay.max };
}

/** What `register` does to a thread when it has a port. The collector's process is left out. */
function asRegister(): Running {
  const { createThreadFile } = require('../build-lib/agent/thread-file.js');
  const file = createThreadFile(['/dev/shm'], 0, () => {});
  const { monitor } = require('../build-lib/agent/stream.js').openStream({
    file,
    isPreloaded: false,
    stallThreshold: 50,
    timers: true,
    profile: false,
    allBusyTime: true,
    hang: { after: 2000, every: 4000 },
  });
  return { stop: () => [monitor.stop(), file.discard()] };
}

function datadog(): Running {
  const addon = require('@datadog/native-metrics');
  addon.start('loop');
  return { stop: () => addon.stop(), maxDelay: () => addon.stats().eventLoop.max / 1e6 };
}

/** At the rate that Datadog's tracer uses. */
function datadogWithProfiler(): Running {
  const metrics = datadog();
  const { time } = require('@datadog/pprof');
  time.start({ intervalMicros: 10_101 });
  return { stop: () => [metrics.stop(), time.stop()] };
}

function builtIn(options: object): Running {
  const histogram = monitorEventLoopDelay(options);
  histogram.enable();
  return { stop: () => histogram.disable(), maxDelay: () => histogram.max / 1e6 };
}

export const TOOLS: Record<string, () => Running> = {
  'nothing (control)': () => ({ stop() {} }),
  loopscope: () => ours(() => {}),
  'loopscope, stall listener': () => ours((loop) => loop.on('stall', () => {})),
  'loopscope, profile': () => ours((loop) => loop.on('stall', () => {}), true),
  'loopscope, as register': asRegister,
  'monitorEventLoopDelay()': () => builtIn({}),
  'with samplePerIteration': () => builtIn({ samplePerIteration: true }),
  '@datadog/native-metrics': datadog,
  'with @datadog/pprof': datadogWithProfiler,
  '@newrelic/native-metrics': () => {
    const newRelic = require('@newrelic/native-metrics')();
    newRelic.bind();
    return { stop: () => newRelic.unbind(), maxDelay: () => newRelic.getLoopMetrics().usage.max / 1e3 };
  },
  'blocked-at': () => require('blocked-at')(() => {}, { threshold: 50 }),
};
