import { DIAGNOSES } from '../../analysis/diagnosis.js';
import type { Frame } from '../../model/frame.js';
import { formatDate, MINUTE_MS } from '../../model/history.js';
import type { StallRecord } from '../../model/summary.js';
import type { Owner, PageFrame } from './data.js';
import { element, span } from './dom.js';

export function causeOf({ diagnosis, unfinished }: Pick<StallRecord, 'diagnosis' | 'unfinished'>): string {
  return unfinished && diagnosis === 'unknown' ? 'Never ended' : DIAGNOSES[diagnosis].label;
}

export const ownerOf = (frame: Frame): Owner => (frame as PageFrame).owner;

export const requestOf = ({ context }: Pick<StallRecord, 'context'>): string =>
  context ? `${context.method} ${context.route}` : '';

/** "exportOrders (app.js:4) via lodash baseClone", with the name in bold. */
export function styledTitle(title: string): HTMLElement {
  const [name, ...rest] = title.split(/(?= \(| via )/);
  return span('who', element('b', {}, name), span('muted', rest.join('')));
}

export function nameOf(frame: Frame): string {
  return frame.function || '(anonymous)';
}

/** A dependency's file is told from its package on. */
export function placeOf({ file, line }: Frame): string {
  return file && `${file.replace(/^.*(?=node_modules[\\/])/, '')}:${line}`;
}

let clock: { midnight: number; utcOffset: number } | undefined;

/** From now on, instants are times of day. */
export function useWallClock(midnight: number, utcOffset: number): void {
  clock = { midnight, utcOffset };
}

/** An instant, with as many decimals as tell it from one `step` later. */
export function formatInstant(ms: number, step: number): string {
  const decimals = Math.min(3, Math.max(0, Math.ceil(3 - Math.log10(step) - 1e-9)));
  if (clock) {
    const time = formatDate(clock.midnight + Math.round(ms), clock.utcOffset, decimals).slice(11);
    return step >= MINUTE_MS ? time.slice(0, 5) : time;
  }
  const units = Math.round(ms / 10 ** (3 - decimals));
  const perMinute = 60 * 10 ** decimals;
  const seconds = ((units % perMinute) / 10 ** decimals).toFixed(decimals);
  const minutes = Math.floor(units / perMinute);
  return minutes === 0 ? `${seconds} s` : `${minutes} min ${seconds} s`;
}
