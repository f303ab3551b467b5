// Limits on a run's figures, and what is behind each one that is over.
import { isNoCode } from '../model/call-tree.js';
import type { Distribution } from '../model/distribution.js';
import { formatDuration, printable } from '../model/format.js';
import { type Breach, FORMATS, SUSPECTS_NAMED, type Unit } from '../model/gates.js';
import { describeMissing } from '../model/missing.js';
import { sharesOf } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { Culprit, Summary } from '../model/summary.js';
import { isFault, isProgramsFault } from './diagnosis.js';
import { type Figures, figuresOf } from './figures.js';
import { blamedTime, byUrgency } from './ranking.js';
import { describeSum } from './verdict.js';

export interface Figure {
  unit: Unit;
  /** Null if it was not measured. */
  read(figures: Figures, run: Summary): number | null;
  suspects(run: Summary): string[];
}

export interface Limit {
  name: string;
  figure: Figure;
  most: number;
}

function describeCulprits(culprits: Culprit[]): string[] {
  return byUrgency(culprits).map((each) => `${each.name}: ${describeSum(blamedTime(each), each.count)}`);
}

const stallers = ({ culprits }: Summary): string[] => describeCulprits(culprits.filter(isProgramsFault));

function busiestFunctions({ threads }: Summary): string[] {
  return threads
    .flatMap(({ threadId, topFunctions }) => (threadId === 0 ? topFunctions : []))
    .filter(({ culprit }) => !isNoCode(culprit))
    .sort((a, b) => b.time - a.time)
    .map(({ name, time }) => `${name}: busy for ${formatDuration(time)}`);
}

function delayers(run: Summary): string[] {
  const ofMainLoops = run.culprits.filter((culprit) => isFault(culprit) && !culprit.inWorker);
  return ofMainLoops.length > 0 ? describeCulprits(ofMainLoops) : busiestFunctions(run);
}

export function poolFillers({ threads }: Summary): string[] {
  const work = new Set(threads.map(({ threadPool }) => sharesOf(threadPool?.work ?? {})).filter(Boolean));
  return Array.from(work, (shares) => printable(`the thread pool was taken by ${shares}`));
}

function ofFaults(unit: Unit, field: 'count' | 'time'): Figure {
  return { unit, read: (_, { threads }) => sum(threads, ({ faults }) => faults[field]), suspects: stallers };
}

const PLAIN_FIGURES = new Map<string, Figure>([
  ['stalls', ofFaults('count', 'count')],
  ['stallTime', ofFaults('duration', 'time')],
  [
    'utilization',
    {
      unit: 'share',
      read: ({ busyTime, elapsed }) => elapsed && busyTime / elapsed,
      suspects: busiestFunctions,
    },
  ],
  [
    'gc',
    { unit: 'share', read: ({ gcTime, elapsed }) => gcTime && gcTime / elapsed, suspects: busiestFunctions },
  ],
]);

const DISTRIBUTIONS = new Map<string, [(figures: Figures) => Distribution | undefined, Figure['suspects']]>([
  ['delay', [({ delay }) => delay, delayers]],
  ['threadPool.delay', [({ threadPool }) => threadPool?.delay, poolFillers]],
  ['threadPool.dnsDelay', [({ threadPool }) => threadPool?.dnsDelay, poolFillers]],
]);

export const FIGURE_NAMES = `${[...PLAIN_FIGURES.keys()].join(', ')}, or one of ${[...DISTRIBUTIONS.keys()].join(', ')} with .max, .mean or a percentile such as .p99`;

export function figureNamed(name: string): Figure | undefined {
  const [, of, statistic, percent] = /^(.+?)\.(max|mean|p(100|\d\d?(?:\.\d+)?))$/.exec(name) ?? [];
  const [distributionOf, suspects] = DISTRIBUTIONS.get(of) ?? [];
  if (!distributionOf || !suspects) return PLAIN_FIGURES.get(name);
  const read = (figures: Figures): number | null => {
    const distribution = distributionOf(figures);
    if (!distribution) return null;
    return percent ? distribution.percentile(Number(percent)) : distribution[statistic as 'max' | 'mean'];
  };
  return { unit: 'duration', read, suspects };
}

/** Whatever was not measured is a breach too: a gate must not pass for lack of data. */
export function breachesOf(run: Summary, budget: readonly Limit[]): Breach[] {
  const figures = figuresOf(run.threads, ({ duration, causes }) => duration - causes.suspended);
  const gaps = describeMissing(run.missing);
  const over = budget.flatMap(({ name, figure, most }) => {
    const value = run.threads.length > 0 ? figure.read(figures, run) : null;
    if (value === null) return { problem: `${name} was not measured`, suspects: [] };
    if (value <= most) return [];
    const format = FORMATS[figure.unit];
    return {
      problem: `${name} is ${format(value)}, over its limit of ${format(most)}`,
      suspects: figure.suspects(run).slice(0, SUSPECTS_NAMED),
    };
  });
  return gaps.length > 0
    ? [...over, { problem: 'no limit can be kept with data missing', suspects: gaps }]
    : over;
}
