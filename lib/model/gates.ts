// What budgets and comparisons have in common.
import { formatDuration, formatShare } from './format.js';

export const SUSPECTS_NAMED = 3;

export type Unit = 'duration' | 'share' | 'count';

export const FORMATS: Record<Unit, (value: number) => string> = {
  duration: formatDuration,
  share: formatShare,
  count: String,
};

/** Why a gate fails. */
export interface Breach {
  /** Names the figure, with its value and what it was held against. */
  problem: string;
  /** The code behind it. */
  suspects: string[];
}
