import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Monitor } from '../index.js';
import { checkBoolean, checkDuration, checkKeys, invalidOption, isRecord } from '../model/errors.js';
import { checkMethods, checkMonitor } from './checks.js';
import { readBuckets } from './metrics/catalogue.js';
import { CONTENT_TYPE, exposition } from './metrics/exposition.js';
import { LAG_FAMILIES, type Labels, ownFamilies } from './metrics/families.js';
import { readMonitor } from './metrics/monitor-reader.js';
import { DEFAULT_WINDOW } from './metrics/recent.js';
import { joinRegistry, type Registry } from './metrics/registry.js';
import { USAGE_FAMILIES } from './metrics/usage.js';

export type { Registry };

export interface PrometheusOptions {
  /** A registry of `prom-client` or `@prometheus-io/client` that gets the metrics too. */
  registry?: Registry;
  /** Added to every series. */
  labels?: Record<string, string | number>;
  /** The histograms' upper bounds, in milliseconds. Keep them the same across a fleet. */
  buckets?: readonly number[];
  /** Add the `nodejs_eventloop_lag_*` gauges, in place of the registry's own. Default `false`. */
  lagGauges?: boolean;
  /** The milliseconds that those gauges look back. Default 60000. */
  window?: number;
}

export interface PrometheusExporter extends Disposable {
  /** The text of one scrape. It resets nothing. */
  metrics(): string;
  readonly contentType: string;
  /** Answers a request of `node:http` or Express with `metrics()`. */
  handler(request: IncomingMessage, response: ServerResponse): void;
  /** Leaves the registry and stops counting stalls. The monitor runs on. */
  stop(): void;
}

const LABEL_NAME = /^(?!__|(le|phase|cause|route|stall_kind|gc_kind)$)[a-zA-Z_]\w*$/;

function readLabels(labels: unknown = {}): Labels {
  if (!isRecord(labels)) throw invalidOption('labels', 'an object', labels);
  return Object.fromEntries(
    Object.entries(labels).map(([name, value]) => {
      if (!LABEL_NAME.test(name)) {
        throw invalidOption(
          'labels',
          'keyed by Prometheus label names other than le, phase, cause, route, stall_kind and gc_kind',
          name,
        );
      }
      if (typeof value !== 'string' && typeof value !== 'number') {
        throw invalidOption(`labels.${name}`, 'a string or a number', value);
      }
      return [name, String(value)];
    }),
  );
}

/** Exports a monitor's figures as cumulative histograms and counters, which add up across a fleet. */
export function prometheus(loop: Monitor, options: PrometheusOptions = {}): PrometheusExporter {
  checkMonitor(loop);
  checkKeys('options', options, ['registry', 'labels', 'buckets', 'lagGauges', 'window']);
  const { registry, lagGauges = false, window = DEFAULT_WINDOW } = options;
  checkMethods('registry', registry, 'a Registry of prom-client or @prometheus-io/client', [
    'registerMetric',
    'getSingleMetric',
    'removeSingleMetric',
  ]);
  checkBoolean('lagGauges', lagGauges);
  checkDuration('window', window);
  const labels = readLabels(options.labels);
  const buckets = readBuckets(options.buckets);

  const families = [...ownFamilies(buckets), ...USAGE_FAMILIES, ...(lagGauges ? LAG_FAMILIES : [])];
  const leaveRegistry = registry && joinRegistry(registry, families, labels, () => reader.read());
  const reader = readMonitor(loop, buckets, lagGauges ? window : null);
  const write = exposition(families);
  const metrics = (): string => write([{ labels, reading: reader.read() }]);
  const stop = (): void => {
    reader.stop();
    leaveRegistry?.();
  };
  return {
    metrics,
    contentType: CONTENT_TYPE,
    handler: (_, response) => void response.setHeader('Content-Type', CONTENT_TYPE).end(metrics()),
    stop,
    [Symbol.dispose]: stop,
  };
}
