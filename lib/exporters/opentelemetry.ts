import type { Attributes, Meter, Tracer } from '@opentelemetry/api';
import type { Monitor } from '../index.js';
import { checkDuration, checkKeys, invalidOption, isRecord } from '../model/errors.js';
import { checkMethods, checkMonitor } from './checks.js';
import { readBuckets } from './metrics/catalogue.js';
import { DEFAULT_WINDOW } from './metrics/recent.js';
import { loadApi } from './otel/api.js';
import {
  createProducer,
  type HistogramProducer,
  TEMPORALITIES,
  type Temporality,
} from './otel/histograms.js';
import { observe } from './otel/instruments.js';
import { traceStalls } from './otel/tracing.js';
import { observeUsage } from './otel/usage.js';
import { watchStalls } from './stall-channel.js';

export type { HistogramProducer };

export interface OpenTelemetryOptions {
  /** Default: a meter of the global provider, which must be registered by then. */
  meter?: Meter;
  /** Makes each stall a span, in the trace of the HTTP request that it ran for. */
  tracer?: Tracer;
  /** Added to every data point and span. */
  attributes?: Attributes;
  /** The milliseconds that the gauges look back. Default 60000, the SDK's export interval. */
  window?: number;
}

export interface HistogramOptions {
  /** Upper bounds, in milliseconds. Keep them the same across a fleet. */
  buckets?: readonly number[];
  /** Added to every data point. */
  attributes?: Attributes;
  /** Default `'cumulative'`. With `'delta'`, each reader needs a producer of its own. */
  temporality?: Temporality;
}

export interface Instrumentation extends Disposable {
  /** Stops observing and tracing. The monitor runs on. */
  stop(): void;
}

function readAttributes(attributes: Attributes = {}): Attributes {
  if (!isRecord(attributes)) throw invalidOption('attributes', 'an object', attributes);
  return { ...attributes };
}

function globalMeter(): Meter {
  const api = loadApi();
  if (!api) throw invalidOption('meter', 'given where @opentelemetry/api is not installed', undefined);
  return api.metrics.getMeter('loopscope');
}

/** Reports the `nodejs.eventloop.*` metrics and loopscope's counters, and with a tracer each stall. */
export function opentelemetry(loop: Monitor, options: OpenTelemetryOptions = {}): Instrumentation {
  checkMonitor(loop);
  checkKeys('options', options, ['meter', 'tracer', 'attributes', 'window']);
  const { meter = globalMeter(), tracer, window = DEFAULT_WINDOW } = options;
  checkMethods('meter', meter, 'an OpenTelemetry Meter', ['addBatchObservableCallback']);
  checkMethods('tracer', tracer, 'an OpenTelemetry Tracer', ['startSpan']);
  checkDuration('window', window);
  const attributes = readAttributes(options.attributes);

  const observation = observe(loop, meter, attributes, window);
  const stopObservingUsage = observeUsage(meter, attributes);
  const stopTracing = tracer && traceStalls(loop, tracer, attributes, observation.addStall);
  // The tracer's stalls know their requests, so with one it is those that are counted.
  const stopWatching = watchStalls(loop, tracer ? () => {} : observation.addStall);
  const stop = (): void => {
    stopTracing?.();
    stopWatching();
    observation.stop();
    stopObservingUsage();
  };
  return { stop, [Symbol.dispose]: stop };
}

/** The histograms, for the `metricProducers` of a metric reader. */
export function histogramProducer(loop: Monitor, options: HistogramOptions = {}): HistogramProducer {
  checkMonitor(loop);
  checkKeys('options', options, ['buckets', 'attributes', 'temporality']);
  const { temporality = 'cumulative' } = options;
  if (!Object.keys(TEMPORALITIES).includes(temporality)) {
    throw invalidOption('temporality', '"cumulative" or "delta"', temporality);
  }
  return createProducer(loop, readBuckets(options.buckets), readAttributes(options.attributes), temporality);
}
