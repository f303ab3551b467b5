import { formatCount, formatDuration, formatPercentiles, formatShare } from './format.js';
import { PHASES } from './phases.js';
import type { Snapshot } from './snapshot.js';

export function describeSnapshot(snapshot: Snapshot): string {
  const { phases, timerLateness } = snapshot;
  const ran = PHASES.filter((phase) => phases[phase].count > 0).map(
    (phase) => `${phase} ${formatDuration(phases[phase].sum)}`,
  );
  const rows = [
    [
      'elapsed',
      `${formatDuration(snapshot.elapsed)}, ${formatCount(snapshot.iterations, 'iteration')}, ${formatCount(snapshot.stalls, 'stall')}`,
    ],
    ['utilization', formatShare(snapshot.utilization)],
    ['delay', formatPercentiles(snapshot.delay)],
    ['busy', formatPercentiles(snapshot.busy)],
    [
      'timerLateness',
      timerLateness
        ? `${formatPercentiles(timerLateness)}   (${formatCount(timerLateness.count, 'timer')})`
        : 'not measured',
    ],
    ['phases', [...ran, `wait ${formatDuration(snapshot.waitTime)}`].join('   ')],
    ...(snapshot.dropped > 0 ? [['dropped', formatCount(snapshot.dropped, 'event')]] : []),
  ];
  return `Snapshot {\n${rows.map(([name, value]) => `  ${name.padEnd(14)} ${value}\n`).join('')}}`;
}
