import { formatCount, formatDuration, formatShare } from '../../model/format.js';
import type { PageData, PageDistribution, PageThread } from './data.js';
import { div, element, span } from './dom.js';

function bandName(edges: readonly number[], band: number): string {
  const edge = (index: number): string => formatDuration(edges[index]).replace(/\.0+ /, ' ');
  return band === edges.length ? `over ${edge(band - 1)}` : `up to ${edge(band)}`;
}

function bars({ bands, percentiles }: PageDistribution, { bandEdges, threshold }: PageData): HTMLElement[] {
  const rows = bands.map((share, band) => {
    const tone = bandEdges[band - 1] >= threshold ? 'meter' : 'meter calm';
    const label = share > 0 && share < 0.0005 ? '< 0.1%' : formatShare(share);
    return div(
      'band',
      span('muted', bandName(bandEdges, band)),
      span(tone, share > 0 && element('i', { style: `width: ${share * 100}%` })),
      span('', share > 0 && label),
    );
  });
  const figures = Object.entries(percentiles).map(([name, value]) =>
    span('', span('muted', `${name} `), element('b', {}, formatDuration(value))),
  );
  return [div('percentiles', ...figures), ...rows];
}

export function distributions({ delay, timerLateness }: PageThread, data: PageData): HTMLElement[] {
  const panel = (title: string, meaning: string, ...content: HTMLElement[]): HTMLElement =>
    div('distribution', element('h3', {}, title), element('p', { class: 'muted' }, meaning), ...content);
  const timers = timerLateness?.count
    ? panel(
        'Timer lateness',
        `How long after it was due each of ${formatCount(timerLateness.count, 'timer')} ran.`,
        ...bars(timerLateness, data),
      )
    : panel('Timer lateness', timerLateness ? 'No timer ran.' : 'Timers were not measured.');
  return [
    panel('Delay', 'How long an event arriving at a random instant had to wait.', ...bars(delay, data)),
    timers,
  ];
}
