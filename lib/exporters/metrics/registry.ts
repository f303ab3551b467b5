// Joins a registry of prom-client or @prometheus-io/client, without loading either.
import { invalidOption } from '../../model/errors.js';
import { type Family, LAG_FAMILIES, type Labels } from './families.js';
import type { Reading } from './reader.js';

/** The part of a client's `Registry` that is used. */
export interface Registry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
  removeSingleMetric(name: string): void;
}

/** A registry asks all its metrics in one go, and they should agree. */
function oncePerScrape(read: () => Reading): () => Reading {
  let reading: Reading | undefined;
  return () => {
    if (!reading) {
      reading = read();
      queueMicrotask(() => {
        reading = undefined;
      });
    }
    return reading;
  };
}

function valuesOf({ name, series, valuesIn }: Family, labels: Labels, reading: Reading): object[] {
  return valuesIn(reading).map((value, index) => ({
    value,
    labels: { ...labels, ...series[index].labels },
    ...(series[index].suffix && { metricName: name + series[index].suffix }),
  }));
}

/** Returns a function that takes the families out again. */
export function joinRegistry(
  registry: Registry,
  families: readonly Family[],
  labels: Labels,
  read: () => Reading,
): () => void {
  const reading = oncePerScrape(read);
  // The lag gauges are filed under other names, or a later collectDefaultMetrics() would throw.
  const keyOf = (family: Family): string => (LAG_FAMILIES.includes(family) ? 'loopscope_' : '') + family.name;
  if (families.some((family) => registry.getSingleMetric(keyOf(family)))) {
    throw invalidOption('registry', "a registry that does not have loopscope's metrics yet", registry);
  }

  for (const family of families) {
    const { help, type, aggregator } = family;
    const key = keyOf(family);
    const replacesDefault = key !== family.name;
    const metric = {
      name: key,
      help,
      type,
      aggregator,
      reset(): void {},
      async get(): Promise<object> {
        // For OpenMetrics, the registry takes "_total" off `metric.name`.
        const description = { name: metric.name, help, type, aggregator };
        if (replacesDefault && registry.getSingleMetric(family.name)) {
          // The client's gauge was added after ours, and is already part of this one scrape.
          registry.removeSingleMetric(family.name);
          return { ...description, values: [] };
        }
        if (replacesDefault) description.name = family.name;
        return { ...description, values: valuesOf(family, labels, reading()) };
      },
    };
    if (replacesDefault) registry.removeSingleMetric(family.name);
    registry.registerMetric(metric as never);
  }

  let keys = families.map(keyOf);
  return () => {
    for (const key of keys) registry.removeSingleMetric(key);
    keys = [];
  };
}
