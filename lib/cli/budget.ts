// Reads the value of --budget, such as "delay.p99=50,stalls=0".
import { FIGURE_NAMES, figureNamed, type Limit } from '../analysis/budget.js';
import type { Unit } from '../model/gates.js';
import { UsageError } from './usage.js';

const UNITS: Record<Unit, { scales: Record<string, number>; most: number; expected: string }> = {
  duration: {
    scales: { '': 1, ms: 1, s: 1000 },
    most: Infinity,
    expected: 'a duration such as 50, 50ms or 1.5s',
  },
  share: { scales: { '': 1, '%': 0.01 }, most: 1, expected: 'a share such as 0.8 or 80%' },
  count: { scales: { '': 1 }, most: Infinity, expected: 'a count such as 0' },
};

function parseLimit(text: string): Limit {
  const [name, amount = ''] = text.split(/=(.*)/s).map((part) => part.trim());
  const figure = figureNamed(name);
  if (!figure) throw new UsageError(`--budget takes FIGURE=LIMIT, with ${FIGURE_NAMES}; received "${text}"`);
  const { scales, most, expected } = UNITS[figure.unit];
  const [, number, suffix] = /^(\d*\.?\d+)\s*(ms|s|%|)$/.exec(amount) ?? [];
  const limit = Number(number) * scales[suffix];
  if (!(limit <= most)) throw new UsageError(`--budget needs ${expected} for ${name}; received "${amount}"`);
  return { name, figure, most: limit };
}

export function parseBudget(text: string): Limit[] {
  return text.split(',').map(parseLimit);
}
