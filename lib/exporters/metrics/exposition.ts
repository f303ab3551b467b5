// Prometheus's text format, version 0.0.4.
import type { Family, Labels } from './families.js';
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

/** Words all that is the same in every scrape once, and returns the function that writes one. */
export function exposition(families: readonly Family[]): (sources: readonly Source[]) => string {
  const prepared = families.map(({ name, help, type, series, valuesIn }) => ({
    header: `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`,
    series: series.map(({ suffix, labels }) => ({ name: name + suffix, labels: formatLabels(labels) })),
    valuesIn,
  }));

  return (sources) => {
    const sourceLabels = sources.map(({ labels }) => formatLabels(labels));
    let text = '';
    for (const { header, series, valuesIn } of prepared) {
      let lines = '';
      sources.forEach(({ reading }, source) => {
        const outer = sourceLabels[source];
        valuesIn(reading).forEach((value, index) => {
          const { name, labels: inner } = series[index];
          const labels = outer && inner ? `${outer},${inner}` : outer || inner;
          lines += labels ? `${name}{${labels}} ${value}\n` : `${name} ${value}\n`;
        });
      });
      if (lines) text += header + lines;
    }
    return text;
  };
}
