import { readSource, splitLines } from '../../analysis/source-files.js';
import type { Frame } from '../../model/frame.js';
import type { CulpritTotal, SourceLine, StallRecord } from '../../model/run.js';

const LONGEST_SOURCE_LINE = 160;
const NEIGHBOURS = 2;
const CULPRITS_WITH_SOURCE = 20;

/** The lines around a frame; of a minified line, only the part around it. */
function sourceAround({ file, line, column }: Frame): SourceLine[] {
  let lines: string[];
  try {
    lines = splitLines(readSource(file));
  } catch {
    return [];
  }
  if (lines[line - 1] === undefined) return [];
  const minified = lines[line - 1].length > LONGEST_SOURCE_LINE;
  const reach = minified ? 0 : NEIGHBOURS;
  const from = minified ? Math.max(0, column - 40) : 0;
  const first = Math.max(1, line - reach);
  return lines.slice(first - 1, line + reach).map((text, index) => ({
    line: first + index,
    text: text
      .slice(from, from + LONGEST_SOURCE_LINE)
      .replaceAll('\t', '  ')
      .trimEnd(),
  }));
}

function keyOf({ culprit, diagnosis, phase, unfinished }: StallRecord): string {
  // Which code these happen to catch differs from one run to the next.
  if (diagnosis === 'loading' || diagnosis === 'descheduled') return diagnosis;
  const who = culprit ? `${culprit.file}\0${culprit.function || culprit.line}` : `${phase}\0${diagnosis}`;
  return `${unfinished}\0${who}`;
}

/** Adds up stalls by their culprit's function. */
export class Culprits {
  readonly #totals = new Map<string, Omit<CulpritTotal, 'source'>>();

  add(stall: StallRecord): void {
    const key = keyOf(stall);
    const total = this.#totals.get(key) ?? { count: 0, total: 0, exact: false, worst: stall };
    if (stall.duration > total.worst.duration) total.worst = stall;
    total.count++;
    total.total += stall.duration;
    total.exact ||= stall.exact;
    this.#totals.set(key, total);
  }

  worstFirst(): CulpritTotal[] {
    return [...this.#totals.values()]
      .sort((a, b) => b.total - a.total)
      .map((total, rank) => {
        const { culprit, unfinished } = total.worst;
        const shown = culprit && (rank < CULPRITS_WITH_SOURCE || unfinished);
        return { ...total, source: shown ? sourceAround(culprit) : [] };
      });
  }
}
