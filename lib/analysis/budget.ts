// Limits on a run's figures, and what is behind each one that is over.
import type { Distribution } from '../model/distribution.js';
import { formatDuration } from '../model/format.js';
import { type Breach, FORMATS, SUSPECTS_NAMED, type Unit } from '../model/gates.js';
import { blameOf, sharesOf } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { CulpritTotal, Run } from '../model/run.js';
import { isFault } from './diagnosis.js';
import { type Figures, figuresOf } from './figures.js';
import { topFunctions } from './top-functions.js';
import { blamedTime, byUrgency, describeSum, fullSubjectOf } from './verdict.js';

export interface Figure {
  unit: Unit;
  /** Null if it was not measured. */
  read(figures: Figures, faults: CulpritTotal[]): number | null;
  suspects(run: Run, faults: CulpritTotal[]): string[];
}

export interface Limit {
  name: string;
  figure: Figure;
  most: number;
}

function stallers({ directory }: Run, faults: CulpritTotal[]): string[] {
  return faults.map(
    (each) => `${fullSubjectOf(each.typical, directory)}: ${describeSum(blamedTime(each), each.count)}`,
  );
}

function busiestFunctions({ threads, directory }: Run): string[] {
  return threads
    .flatMap(({ threadId, busyTree }) => (threadId === 0 ? topFunctions(busyTree) : []))
    .sort((a, b) => b.time - a.time)
    .map((each) => `${blameOf(each, directory)}: busy for ${formatDuration(each.time)}`);
}

function delayers(run: Run, faults: CulpritTotal[]): string[] {
  const ofMainLoops = faults.filter(({ typical }) => typical.threadId === 0);
  return ofMainLoops.length > 0 ? stallers(run, ofMainLoops) : busiestFunctions(run);
}

function poolFillers({ threads }: Run): string[] {
  const work = new Set(threads.map(({ poolWork }) => sharesOf(poolWork)).filter(Boolean));
  return Array.from(work, (shares) => `the thread pool was taken by ${shares}`);
}

const PLAIN_FIGURES = new Map<string, Figure>([
  ['stalls', { unit: 'count', read: (_, faults) => sum(faults, ({ count }) => count), suspects: stallers }],
  ['stallTime', { unit: 'duration', read: (_, faults) => sum(faults, blamedTime), suspects: stallers }],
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

/** A figure that was not measured is a breach too: a gate must not pass for lack of data. */
export function breachesOf(run: Run, budget: readonly Limit[]): Breach[] {
  const figures = figuresOf(run.threads, ({ duration, causes }) => duration - causes.suspended);
  const faults = byUrgency(run.culprits).filter(({ typical }) => isFault(typical));
  return budget.flatMap(({ name, figure, most }) => {
    const value = run.threads.length > 0 ? figure.read(figures, faults) : null;
    if (value === null) return { problem: `${name} was not measured`, suspects: [] };
    if (value <= most) return [];
    const format = FORMATS[figure.unit];
    return {
      problem: `${name} is ${format(value)}, over its limit of ${format(most)}`,
      suspects: figure.suspects(run, faults).slice(0, SUSPECTS_NAMED),
    };
  });
}
