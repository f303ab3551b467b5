// Wording shared by everything that prints. It imports no code, so a browser can use it too.
import type { Frame } from './frame.js';

export function formatDuration(ms: number): string {
  const size = Math.abs(ms);
  if (size < 0.0005) return '0';
  if (size >= 120_000) return `${(ms / 60_000).toFixed(1)} min`;
  const [value, unit] = size >= 999.5 ? [ms / 1000, 's'] : size >= 0.9995 ? [ms, 'ms'] : [ms * 1000, 'µs'];
  const decimals = unit === 'µs' || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${value.toFixed(decimals)} ${unit}`;
}

export const MEGABYTE = 2 ** 20;

export function formatBytes(bytes: number): string {
  const megabytes = bytes / MEGABYTE;
  if (megabytes >= 10_000) return `${(megabytes / 1024).toFixed(1)} GB`;
  return `${megabytes.toFixed(megabytes < 9.95 ? 1 : 0)} MB`;
}

export function formatShare(share: number): string {
  return `${(share * 100).toFixed(1)}%`;
}

export function formatCount(count: number, noun: string): string {
  return `${String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ',')} ${noun}${count === 1 ? '' : 's'}`;
}

export function formatPercentiles(distribution: { percentile(p: number): number; max: number }): string {
  const percentiles = [50, 90, 99].map((p) => `p${p} ${formatDuration(distribution.percentile(p))}`);
  return [...percentiles, `max ${formatDuration(distribution.max)}`].join('   ');
}

/** Makes control characters visible, so that users' text cannot steer a terminal or forge a line. */
export function printable(text: string): string {
  return text.replace(
    /[\p{Cc}\u061c\u200e\u200f\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function formatFrame({ function: name, file, line, column, mapFailure }: Frame): string {
  const remark = mapFailure ? `, generated code: its source map is ${mapFailure}` : '';
  return printable(`${name || '<anonymous>'} (${file}:${line}:${column}${remark})`);
}
