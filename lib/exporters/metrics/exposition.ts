// Prometheus's text format, version 0.0.4.
import type { Family, Labels, Series } from './families.js';
import type { ThreadMetrics } from './reader.js';

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

export interface Source {
  labels: Labels;
  reading: ThreadMetrics;
}

function formatLabels(labels: Labels): string {
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${value.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`)
    .join(',');
}

/** Returns the function that writes a scrape. */
export function exposition(families: readonly Family[]): (sources: readonly Source[]) => string {
  // Most series are the same in every scrape.
  const formatted = new WeakMap<Series, string>();

  return (sources) => {
    const sourceLabels = sources.map(({ labels }) => formatLabels(labels));
    let text = '';
    for (const { name, help, type, valuesIn } of families) {
      let lines = '';
      sources.forEach(({ reading }, source) => {
        const outer = sourceLabels[source];
        for (const [series, value] of valuesIn(reading)) {
          if (!formatted.has(series)) formatted.set(series, formatLabels(series.labels));
          const inner = formatted.get(series);
          const labels = outer && inner ? `${outer},${inner}` : outer || inner;
          lines += `${name}${series.suffix}${labels && `{${labels}}`} ${value}\n`;
        }
      });
      if (lines) text += `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines}`;
    }
    return text;
  };
}
