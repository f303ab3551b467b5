// Joins a registry of prom-client or @prometheus-io/client, without loading either.
import { invalidOption } from '../../model/errors.js';
import { type Family, LAG_FAMILIES, type Labels } from './families.js';
import type { ThreadMetrics } from './reader.js';

/** The part of a client's `Registry` that is used. */
export interface Registry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
  removeSingleMetric(name: string): void;
}

/** A registry asks all its metrics in one go, and they should agree. */
function oncePerScrape(read: () => ThreadMetrics): () => ThreadMetrics {
  let reading: ThreadMetrics | undefined;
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

function valuesOf({ name, valuesIn }: Family, labels: Labels, reading: ThreadMetrics): object[] {
  return valuesIn(reading).map(([series, value]) => ({
    value,
    labels: { ...labels, ...series.labels },
    ...(series.suffix && { metricName: name + series.suffix }),
  }));
}

/**
 * Takes the client's own metrics of these names out of the registry, and keeps out those that come later:
 * collectDefaultMetrics() would throw on finding the names taken. The result lets them back in.
 */
function setAside(registry: Registry, names: readonly string[]): () => void {
  const { registerMetric } = registry;
  const add = (metric: unknown): void => registerMetric.call(registry, metric as never);
  const displaced = new Map(names.map((name) => [name, registry.getSingleMetric(name)]));
  const addUnlessTaken = (metric: { name: string }): void => {
    if (displaced.has(metric.name) && registry.getSingleMetric(metric.name))
      displaced.set(metric.name, metric);
    else add(metric);
  };
  for (const name of names) registry.removeSingleMetric(name);
  if (names.length > 0) registry.registerMetric = addUnlessTaken;
  return () => {
    if (registry.registerMetric === addUnlessTaken) registry.registerMetric = registerMetric;
    for (const metric of displaced.values()) if (metric) add(metric);
    displaced.clear();
  };
}

/** Returns a function that takes the families out again. */
export function joinRegistry(
  registry: Registry,
  families: readonly Family[],
  labels: Labels,
  read: () => ThreadMetrics,
): () => void {
  const reading = oncePerScrape(read);
  let names = families.map(({ name }) => name);
  const lagNames = families.filter((family) => LAG_FAMILIES.includes(family)).map(({ name }) => name);
  if (names.some((name) => !lagNames.includes(name) && registry.getSingleMetric(name))) {
    throw invalidOption('registry', "a registry that does not have loopscope's metrics yet", registry);
  }

  const restoreLagGauges = setAside(registry, lagNames);
  for (const family of families) {
    const { name, help, type, aggregator } = family;
    const metric = {
      name,
      help,
      type,
      aggregator,
      reset(): void {},
      async get(): Promise<object> {
        // For OpenMetrics, the registry takes "_total" off `metric.name`.
        return { name: metric.name, help, type, aggregator, values: valuesOf(family, labels, reading()) };
      },
    };
    registry.registerMetric(metric as never);
  }

  return () => {
    for (const name of names) registry.removeSingleMetric(name);
    names = [];
    restoreLagGauges();
  };
}
