// Rows of bars that show how a whole is divided.

import { DIAGNOSES } from '../../analysis/diagnosis.js';
import { describeTotal } from '../../model/busy-rows.js';
import { formatDuration, formatShare } from '../../model/format.js';
import type { Diagnosis, RouteTime, StallRecord } from '../../model/summary.js';
import { type Child, div, element, span } from './dom.js';

export const LEAST_SHARE = 0.005;

/** `colour` names a custom property of the style sheet. */
export function meter(share: number, colour: string): HTMLElement {
  const style = `width: ${share * 100}%; background: var(--${colour})`;
  return span('meter', share > 0 && element('i', { style }));
}

export function band(name: Child, share: number, colour: string, figure: string): HTMLElement {
  return div('band', span('', name), meter(share, colour), span('', figure));
}

export function timeBand(name: Child, time: number, whole: number, colour: string): HTMLElement {
  return band(name, time / whole, colour, `${formatDuration(time)} · ${formatShare(time / whole)}`);
}

export function busyBand(
  name: Child,
  { time, total = time }: { time: number; total?: number },
  whole: number,
  colour: string,
): HTMLElement {
  const withPauses = describeTotal({ time, total });
  return timeBand(
    withPauses ? span('', name, span('muted with-pauses', withPauses)) : name,
    time,
    whole,
    colour,
  );
}

export function titled(title: string, ...content: Child[]): HTMLElement {
  return div('panel', element('h3', {}, title), ...content);
}

export function routeShares(routes: readonly RouteTime[], whole: number): Child {
  const rows = routes.map((row) => busyBand(span('route', row.route), row, whole, 'accent'));
  return rows.length > 0 && titled('Routes', div('bands', ...rows));
}

/** Of one stall, or of several added up. */
export function causesAndPhases(
  { causes, phases }: Pick<StallRecord, 'causes' | 'phases'>,
  whole: number,
): HTMLElement[] {
  const largest = (times: Record<string, number>): [string, number][] =>
    Object.entries(times)
      .filter(([, time]) => time >= whole * LEAST_SHARE)
      .sort((a, b) => b[1] - a[1]);
  const byCause = largest(causes).map(([cause, time]) =>
    timeBand(DIAGNOSES[cause as Diagnosis].label, time, whole, 'busy'),
  );
  const byPhase = largest(phases).map(([phase, time]) => timeBand(phase, time, whole, phase));
  return [titled('Causes', div('bands', ...byCause)), titled('Phases', div('bands', ...byPhase))];
}
