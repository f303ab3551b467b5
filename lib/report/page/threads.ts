import { formatCount, formatDuration, formatShare } from '../../model/format.js';
import { sum } from '../../model/numbers.js';
import type { PageThread } from './data.js';
import { div, element, span } from './dom.js';

export function threadChooser(threads: readonly PageThread[]): HTMLSelectElement {
  const options = threads.map(({ label, stalls, utilization }) =>
    element('option', {}, `${label}: ${formatCount(stalls, 'stall')}, ${formatShare(utilization)} busy`),
  );
  return element('select', { id: 'thread' }, ...options);
}

export function threadFigures(thread: PageThread): HTMLElement[] {
  const { delay, utilization, stalls, blocked, elapsed, iterations, gc, pool } = thread;
  const shareOfRun = (time: number): string => formatShare(elapsed && Math.min(1, time / elapsed));
  const figures = {
    'Delay p99': formatDuration(delay.percentiles.p99),
    'Longest delay': formatDuration(delay.percentiles.max),
    Utilization: formatShare(utilization),
    Stalls: stalls.toLocaleString('en-US'),
    'Time in stalls': shareOfRun(blocked),
    'Time in GC': gc && shareOfRun(sum(gc, ({ time }) => time)),
    'Pool delay p99': pool?.delay.count && formatDuration(pool.delay.percentiles.p99),
    Iterations: iterations.toLocaleString('en-US'),
  };
  return Object.entries(figures).flatMap(([name, value]) =>
    value ? div('figure', span('muted', name), element('b', {}, value)) : [],
  );
}
