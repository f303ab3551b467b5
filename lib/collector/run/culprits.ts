import { blamedFrame, blamesCode } from '../../analysis/diagnosis.js';
import type { Frame } from '../../model/frame.js';
import { functionKey, routeOf } from '../../model/names.js';
import {
  type CulpritTotal,
  type Diagnosis,
  LIMITS,
  type SourceLine,
  type StallRecord,
} from '../../model/run.js';
import { readSource, splitLines } from '../../source-maps/source-files.js';

const LONGEST_SOURCE_LINE = 160;
const NEIGHBOURS = 2;
const CULPRITS_WITH_SOURCE = 20;

/** The lines around a frame; of a minified line, only the part around it. */
export function sourceAround({ file, line, column }: Frame): SourceLine[] {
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

function keyOf(stall: StallRecord): string {
  const { threadId, diagnosis, kind, phase, unfinished } = stall;
  const frame = blamedFrame(stall);
  const nameless = blamesCode(stall) ? `${kind} ${phase} ${diagnosis}` : diagnosis;
  return [threadId === 0, unfinished, frame ? `${kind} ${functionKey(frame)}` : nameless].join();
}

function addTimes<Key extends string>(totals: Record<Key, number>, times: Record<Key, number>): void {
  for (const key in times) totals[key] = (totals[key] ?? 0) + times[key];
}

class Group {
  readonly #sums = { count: 0, total: 0, throttled: 0 };
  readonly #causes = {} as CulpritTotal['causes'];
  readonly #phases = {} as CulpritTotal['phases'];
  readonly #diagnoses = new Map<Diagnosis, { time: number; longest: StallRecord }>();
  readonly #routes = new Map<string, { count: number; time: number }>();
  #exact = false;

  add(stall: StallRecord): void {
    const { duration, diagnosis, throttled } = stall;
    addTimes(this.#sums, { count: 1, total: duration, throttled });
    addTimes(this.#causes, stall.causes);
    addTimes(this.#phases, stall.phases);
    this.#exact ||= stall.exact;

    const { time, longest } = this.#diagnoses.get(diagnosis) ?? { time: 0, longest: stall };
    this.#diagnoses.set(diagnosis, {
      time: time + duration,
      longest: duration > longest.duration ? stall : longest,
    });

    const route = routeOf(stall.context);
    if (route === null) return;
    const known = this.#routes.get(route);
    if (known) addTimes(known, { count: 1, time: duration });
    else if (this.#routes.size < LIMITS.routesPerCulprit)
      this.#routes.set(route, { count: 1, time: duration });
  }

  get total(): Omit<CulpritTotal, 'source'> {
    const stalls = [...this.#diagnoses.values()]
      .sort((a, b) => b.time - a.time)
      .map(({ longest }) => longest);
    return {
      ...this.#sums,
      exact: this.#exact,
      worst: stalls.reduce((worst, each) => (each.duration > worst.duration ? each : worst)),
      typical: stalls[0],
      frame: blamedFrame(stalls[0]),
      causes: { ...this.#causes },
      phases: { ...this.#phases },
      routes: Array.from(this.#routes, ([route, sums]) => ({ route, ...sums })).sort(
        (a, b) => b.time - a.time,
      ),
    };
  }
}

/** Adds up stalls by the user's own function, or else by their culprit's. */
export class Culprits {
  readonly #groups = new Map<string, Group>();

  add(stall: StallRecord): void {
    const key = keyOf(stall);
    const group = this.#groups.get(key) ?? new Group();
    group.add(stall);
    this.#groups.set(key, group);
  }

  worstFirst(sourceOf = sourceAround): CulpritTotal[] {
    return Array.from(this.#groups.values(), (group) => group.total)
      .sort((a, b) => b.total - a.total)
      .map((total, rank) => {
        const { frame, worst } = total;
        const shown = frame && (rank < CULPRITS_WITH_SOURCE || worst.unfinished);
        return { ...total, source: shown ? sourceOf(frame) : [] };
      });
  }
}
