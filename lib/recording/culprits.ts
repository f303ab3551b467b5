import type { CulpritTotal } from '../report/run.js';
import type { Frame } from '../stalls/frames.js';
import { readSource, splitLines } from '../stalls/source-maps.js';

const LONGEST_SOURCE_LINE = 160;

export interface Blame {
  culprit: Frame | null;
  duration: number;
  exact: boolean;
  cause: CulpritTotal['cause'];
  phase: CulpritTotal['phase'];
}

/** The text at a frame; of a minified line, the part around it. Null if the file cannot be read. */
export function sourceLine({ file, line, column }: Frame): string | null {
  try {
    const text = splitLines(readSource(file))[line - 1];
    const from = text.length > LONGEST_SOURCE_LINE ? Math.max(0, column - 40) : 0;
    return text
      .slice(from, from + LONGEST_SOURCE_LINE)
      .trim()
      .replaceAll('\t', ' ');
  } catch {
    return null;
  }
}

/** Adds up stalls by their culprit's function. The worst of each gives the line, phase and cause. */
export class Culprits {
  readonly #totals = new Map<string, CulpritTotal>();

  add({ culprit, duration, exact, cause, phase }: Blame): void {
    const key = culprit ? `${culprit.file}\0${culprit.function || culprit.line}` : `${phase}\0${cause}`;
    const total = this.#totals.get(key) ?? {
      culprit,
      cause,
      phase,
      source: null,
      count: 0,
      total: 0,
      worst: 0,
      exact: false,
    };
    if (duration > total.worst) Object.assign(total, { culprit, cause, phase, worst: duration });
    total.count++;
    total.total += duration;
    total.exact ||= exact;
    this.#totals.set(key, total);
  }

  worstFirst(): CulpritTotal[] {
    return [...this.#totals.values()]
      .sort((a, b) => b.total - a.total)
      .map((total) => ({ ...total, source: total.culprit && sourceLine(total.culprit) }));
  }
}
