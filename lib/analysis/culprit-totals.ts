import type { Frame } from '../model/frame.js';
import { functionKey, routeOf } from '../model/names.js';
import { largest } from '../model/numbers.js';
import { type CulpritTotal, LIMITS } from '../model/run.js';
import type { Culprit, Diagnosis, SourceLine, StallRecord, ThreadId } from '../model/summary.js';
import { adviceFor } from './advice.js';
import { blamedFrame, blamesCode } from './diagnosis.js';

const CULPRITS_WITH_SOURCE = 20;

function keyOf(stall: StallRecord): string {
  const { threadId, diagnosis, kind, phase, unfinished } = stall;
  const frame = blamedFrame(stall);
  const nameless = blamesCode(stall) ? `${kind} ${phase} ${diagnosis}` : diagnosis;
  return [threadId === 0, unfinished, frame ? `${kind} ${functionKey(frame)}` : nameless].join();
}

export function addTimes<Key extends string>(totals: Record<Key, number>, times: Record<Key, number>): void {
  for (const key in times) totals[key] = (totals[key] ?? 0) + times[key];
}

const mostTimeFirst = <Item extends { time: number }>(items: Iterable<Item>): Item[] =>
  [...items].sort((a, b) => b.time - a.time);

class Group {
  readonly sums = { count: 0, total: 0, throttled: 0 };
  readonly #causes = {} as Culprit['causes'];
  readonly #phases = {} as Culprit['phases'];
  readonly #diagnoses = new Map<Diagnosis, { time: number; longest: StallRecord }>();
  readonly #routes = new Map<string, Culprit['routes'][number]>();
  readonly #threads = new Map<string, ThreadId & { time: number }>();
  #exact = false;

  add(stall: StallRecord, pid: number): void {
    const { duration, diagnosis, throttled, threadId } = stall;
    addTimes(this.sums, { count: 1, total: duration, throttled });
    addTimes(this.#causes, stall.causes);
    addTimes(this.#phases, stall.phases);
    this.#exact ||= stall.exact;

    const { time, longest } = this.#diagnoses.get(diagnosis) ?? { time: 0, longest: stall };
    this.#diagnoses.set(diagnosis, {
      time: time + duration,
      longest: duration > longest.duration ? stall : longest,
    });
    const thread = `${pid} ${threadId}`;
    this.#threads.set(thread, { pid, threadId, time: duration + (this.#threads.get(thread)?.time ?? 0) });

    const route = routeOf(stall.context);
    if (route === null) return;
    const known = this.#routes.get(route);
    if (known) addTimes<'count' | 'time'>(known, { count: 1, time: duration });
    else if (this.#routes.size < LIMITS.routesPerCulprit)
      this.#routes.set(route, { route, count: 1, time: duration });
  }

  /** The longest stall of the diagnosis with the most time gives the name and the advice. */
  total(sourceOf: (frame: Frame, worst: StallRecord) => SourceLine[]): CulpritTotal {
    const stalls = mostTimeFirst(this.#diagnoses.values()).map(({ longest }) => longest);
    const [typical] = stalls;
    const { name, kind, diagnosis, waitsIn, unfinished, threadId } = typical;
    const worst = stalls.reduce((most, each) => (each.duration > most.duration ? each : most));
    const frame = blamedFrame(typical);
    const excerpt = frame ? sourceOf(frame, worst) : [];
    return {
      name,
      caller: frame && typical.caller,
      culprit: frame && typical.culprit,
      exact: this.#exact,
      ...this.sums,
      longest: worst.duration,
      kind,
      inWorker: threadId !== 0,
      threads: mostTimeFirst(this.#threads.values()).map(({ time, ...thread }) => thread),
      phase: largest(this.#phases),
      phases: { ...this.#phases },
      diagnosis,
      causes: { ...this.#causes },
      routes: mostTimeFirst(this.#routes.values()),
      waitsIn,
      unfinished,
      advice: adviceFor(typical),
      source: excerpt.find(({ line }) => line === frame?.line)?.text.trim() ?? null,
      excerpt,
      worst,
    };
  }
}

/** Adds up stalls by the user's own function, or else by their culprit's. */
export class Culprits {
  readonly #groups = new Map<string, Group>();

  add(stall: StallRecord, pid: number): void {
    const key = keyOf(stall);
    const group = this.#groups.get(key) ?? new Group();
    group.add(stall, pid);
    this.#groups.set(key, group);
  }

  worstFirst(sourceOf: (frame: Frame) => SourceLine[] = () => []): CulpritTotal[] {
    return [...this.#groups.values()]
      .sort((a, b) => b.sums.total - a.sums.total)
      .map((group, rank) =>
        group.total((frame, worst) =>
          rank < CULPRITS_WITH_SOURCE || worst.unfinished ? sourceOf(frame) : [],
        ),
      );
  }
}
