import { formatCount, formatDuration, formatShare } from '../../model/format.js';
import type { PageThread } from './data.js';
import { div, element, span } from './dom.js';

export function threadLabel({ name, ids }: PageThread): string {
  return `${name} (${ids})`;
}

export function threadChooser(threads: readonly PageThread[]): HTMLSelectElement {
  const options = threads.map((thread) => {
    const facts = `${formatCount(thread.stalls, 'stall')}, ${formatShare(thread.utilization)} busy`;
    return element('option', {}, `${threadLabel(thread)}: ${facts}`);
  });
  return element('select', { id: 'thread' }, ...options);
}

export function threadFigures(thread: PageThread): HTMLElement[] {
  const { delay, utilization, stalls, blocked, elapsed, iterations } = thread;
  const figures = {
    'Delay p99': formatDuration(delay.percentiles.p99),
    'Longest delay': formatDuration(delay.percentiles.max),
    Utilization: formatShare(utilization),
    Stalls: stalls.toLocaleString('en-US'),
    'Time in stalls': formatShare(elapsed && Math.min(1, blocked / elapsed)),
    Iterations: iterations.toLocaleString('en-US'),
  };
  return Object.entries(figures).map(([name, value]) =>
    div('figure', span('muted', name), element('b', {}, value)),
  );
}
