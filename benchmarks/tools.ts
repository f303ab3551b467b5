// The monitors whose figures are compared.
import { createRequire } from 'node:module';
import { monitorEventLoopDelay } from 'node:perf_hooks';

export const require = createRequire(import.meta.url);
export const loopscope = (): typeof import('../dist/index.js') => require('../dist/index.js');

/** Starts a monitor. The result gives the largest delay that it has seen, in milliseconds. */
type Tool = () => () => number;

const builtIn =
  (options: object): Tool =>
  () => {
    const histogram = monitorEventLoopDelay(options);
    histogram.enable();
    return () => histogram.max / 1e6;
  };

export const TOOLS: Record<string, Tool> = {
  loopscope() {
    const loop = loopscope().monitor();
    return () => loop.snapshot().delay.max;
  },
  'monitorEventLoopDelay()': builtIn({}),
  'with samplePerIteration': builtIn({ samplePerIteration: true }),
  '@datadog/native-metrics'() {
    const addon = require('@datadog/native-metrics');
    addon.start('loop');
    return () => addon.stats().eventLoop.max / 1e6;
  },
};
