import type { Attributes } from '@opentelemetry/api';

/** Adds the catalogue's labels, in loopscope's namespace. */
export function withLabels(attributes: Attributes, labels: Record<string, string>): Attributes {
  const own = Object.entries(labels).map(([name, value]) => [`loopscope.${name}`, value]);
  return { ...attributes, ...Object.fromEntries(own) };
}
