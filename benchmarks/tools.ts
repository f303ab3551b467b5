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

function datadog(): Running {
  const addon = require('@datadog/native-metrics');
  addon.start('loop');
  return { stop: () => addon.stop(), maxDelay: () => addon.stats().eventLoop.max / 1e6 };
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
  'monitorEventLoopDelay()': () => builtIn({}),
  'with samplePerIteration': () => builtIn({ samplePerIteration: true }),
  '@datadog/native-metrics': datadog,
  '@newrelic/native-metrics': () => {
    const newRelic = require('@newrelic/native-metrics')();
    newRelic.bind();
    return { stop: () => newRelic.unbind(), maxDelay: () => newRelic.getLoopMetrics().usage.max / 1e3 };
  },
  'blocked-at': () => require('blocked-at')(() => {}, { threshold: 50 }),
};
