import { formatCount, formatDuration, formatShare } from '../../model/format.js';
import type { PageThread } from './data.js';
import { div, element, span } from './dom.js';

export function threadChooser(threads: readonly PageThread[]): HTMLSelectElement {
  const options = threads.map(({ label, snapshot: { stalls, utilization } }) =>
    element('option', {}, `${label}: ${formatCount(stalls, 'stall')}, ${formatShare(utilization)} busy`),
  );
  return element('select', { id: 'thread' }, ...options);
}

export function threadFigures(thread: PageThread): HTMLElement[] {
  const { delay, blocked, gcTime, threadPool: pool } = thread;
  const { utilization, stalls, elapsed, iterations } = thread.snapshot;
  const shareOfRun = (time: number): string => formatShare(elapsed && Math.min(1, time / elapsed));
  const figures = {
    'Delay p99': formatDuration(delay.p99),
    'Longest delay': formatDuration(delay.max),
    Utilization: formatShare(utilization),
    Stalls: stalls.toLocaleString('en-US'),
    'Time in stalls': shareOfRun(blocked),
    'Time in GC': gcTime !== null && shareOfRun(gcTime),
    'Pool delay p99': pool?.delay.count && formatDuration(pool.delay.p99),
    Iterations: iterations.toLocaleString('en-US'),
  };
  return Object.entries(figures).flatMap(([name, value]) =>
    value ? div('figure', span('muted', name), element('b', {}, value)) : [],
  );
}
