// Wording for figures far smaller and larger than a loop's usual ones.

import type { RaceResult } from '../model/bench.js';
import { formatDuration } from '../model/format.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

export const RACE_PLACES: Record<RaceResult['from'], string> = {
  main: 'the main script',
  timer: 'a timer',
  io: 'an I/O callback',
  immediate: 'an immediate',
};

export function formatFine(ms: number): string {
  const microseconds = Math.abs(ms) * 1000;
  if (microseconds < 0.9995) return `${Math.round(ms * 1e6)} ns`;
  return microseconds < 99.95 ? `${(ms * 1000).toPrecision(3)} µs` : formatDuration(ms);
}

export function formatAmount(amount: number): string {
  return compact.format(amount).replace('K', 'k');
}

export function formatPercent(share: number): string {
  return `${Math.round(share * 100)}%`;
}
