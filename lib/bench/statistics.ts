import type { Estimate, Spread } from '../model/bench.js';
import { sum, total } from '../model/numbers.js';

const Z = 1.96;
/** Student's t at 97.5%, from one degree of freedom up. */
const T = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];

/** The mean of two values or more, none negative, with its 95% confidence interval. */
export function estimateMean(values: readonly number[]): Estimate {
  const freedom = values.length - 1;
  const value = total(values) / values.length;
  const variance = sum(values, (each) => (each - value) ** 2) / freedom;
  // Past the table, this series is within 0.1%.
  const t = T[freedom - 1] ?? Z + 2.373 / freedom + 2.823 / freedom ** 2;
  const margin = t * Math.sqrt(variance / values.length);
  return { value, low: Math.max(0, value - margin), high: value + margin };
}

/**
 * The mean of the middle half, which one compilation or collection on another thread does not move. A zero shows a clock
 * that ticks too seldom for the slices, as Windows's for CPU time does, and then only the mean of all is right.
 */
export function typicalOf(slices: readonly number[]): number {
  const cut = slices.includes(0) ? 0 : Math.floor(slices.length / 4);
  const kept = slices.toSorted((a, b) => a - b).slice(cut, slices.length - cut);
  return total(kept) / kept.length;
}

/** Wilson's 95% interval, which stays honest at 0% and at 100%. */
export function estimateShare(hits: number, trials: number): Estimate {
  const value = hits / trials;
  const weight = Z ** 2 / trials;
  const centre = (value + weight / 2) / (1 + weight);
  const margin = Math.sqrt(weight * value * (1 - value) + weight ** 2 / 4) / (1 + weight);
  return { value, low: hits === 0 ? 0 : centre - margin, high: hits === trials ? 1 : centre + margin };
}

export function spreadOf(values: readonly number[], offset = 0): Spread {
  const sorted = Float64Array.from(values).sort();
  const at = (share: number): number => sorted[Math.ceil(share * sorted.length) - 1] - offset;
  return { p50: at(0.5), p99: at(0.99), max: at(1) };
}
