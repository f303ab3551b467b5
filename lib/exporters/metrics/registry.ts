// Joins a registry of prom-client or @prometheus-io/client, without loading either.
import { invalidOption } from '../../model/errors.js';
import { type Family, LAG_FAMILIES, type Labels } from './families.js';
import type { ThreadMetrics } from './reader.js';
import { USAGE_FAMILIES } from './usage.js';

/** The part of a client's `Registry` that is used. */
export interface Registry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
  removeSingleMetric(name: string): void;
}

interface Metric {
  name: string;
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

function metricOf(family: Family, labels: Labels, reading: () => ThreadMetrics): Metric {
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
  return metric;
}

const hasName = (families: readonly Family[], name: string): boolean =>
  families.some((family) => family.name === name);

/**
 * Where the client has a metric of the same name, now or later, our lag gauges take its place, and our memory and CPU time
 * give way to it: collectDefaultMetrics() would throw on finding a name taken. Returns a function that undoes it all.
 */
export function joinRegistry(
  registry: Registry,
  families: readonly Family[],
  labels: Labels,
  read: () => ThreadMetrics,
): () => void {
  const isShared = (name: string): boolean => hasName(LAG_FAMILIES, name) || hasName(USAGE_FAMILIES, name);
  if (families.some(({ name }) => !isShared(name) && registry.getSingleMetric(name))) {
    throw invalidOption('registry', "a registry that does not have loopscope's metrics yet", registry);
  }

  const reading = oncePerScrape(read);
  const ours = new Map(families.map((family) => [family.name, metricOf(family, labels, reading)]));
  const displaced = new Map<string, Metric>();
  const { registerMetric } = registry;
  const add = (metric: Metric): void => registerMetric.call(registry, metric as never);
  const holdsOurs = (name: string): boolean =>
    ours.has(name) && registry.getSingleMetric(name) === ours.get(name);

  function addTheirs(metric: Metric): void {
    const { name } = metric;
    if (holdsOurs(name) && hasName(USAGE_FAMILIES, name)) registry.removeSingleMetric(name);
    if (holdsOurs(name) && hasName(LAG_FAMILIES, name)) displaced.set(name, metric);
    else add(metric);
  }

  for (const [name, metric] of ours) {
    const theirs = registry.getSingleMetric(name) as Metric | undefined;
    if (theirs && hasName(USAGE_FAMILIES, name)) continue;
    if (theirs) displaced.set(name, theirs);
    registry.removeSingleMetric(name);
    add(metric);
  }
  registry.registerMetric = addTheirs;

  return () => {
    if (registry.registerMetric === addTheirs) registry.registerMetric = registerMetric;
    for (const name of ours.keys()) if (holdsOurs(name)) registry.removeSingleMetric(name);
    for (const metric of displaced.values()) add(metric);
    displaced.clear();
  };
}
