import type { CallFrame } from '../model/call-tree.js';
import type { Frame } from '../model/frame.js';
import { routeOf } from '../model/names.js';
import { largest } from '../model/numbers.js';
import { type CulpritTotal, LIMITS } from '../model/run.js';
import type { Culprit, Diagnosis, SourceLine, StallRecord, StallTotals, ThreadId } from '../model/summary.js';
import type { HeldUp } from '../model/wait.js';
import { adviceFor } from './advice.js';
import { blamedFrame, blamesCode, isProgramsFault } from './diagnosis.js';
import { hasOwnFunction } from './stall-record.js';
import { ownerKey } from './top-functions.js';

const CULPRITS_WITH_SOURCE = 20;

/** Adds where the frame's function begins, which tells it from others of the same name, or of none. */
type Locate = (frame: Frame) => CallFrame;

/** Follows the name: the user's function, or else the route, the package or the activity. */
function keyOf(part: StallRecord, locate: Locate): string {
  const { threadId, diagnosis, kind, phase, unfinished, activity, caller } = part;
  const frame = blamedFrame(part);
  const route = hasOwnFunction(part) ? null : routeOf(part.context);
  const code =
    route ?? (frame && ownerKey(caller && locate(caller), frame)) ?? activity ?? `${phase} ${diagnosis}`;
  const nameless = isProgramsFault(part) ? `${diagnosis} ${activity}` : diagnosis;
  return [threadId === 0, unfinished, blamesCode(part) ? `${kind} ${code}` : nameless].join();
}

export function addTimes<Key extends string>(
  totals: Record<Key, number>,
  times: Record<Key, number>,
  scale = 1,
): void {
  for (const key in times) totals[key] = (totals[key] ?? 0) + times[key] * scale;
}

/** How many times a stall counts, and how many times its time does. */
export function weightOf({ alike, duration }: Pick<StallRecord, 'alike' | 'duration'>): StallTotals {
  return { count: 1 + (alike?.count ?? 0), time: 1 + (alike?.time ?? 0) / duration };
}

const mostTimeFirst = <Item extends { time: number }>(items: Iterable<Item>): Item[] =>
  [...items].sort((a, b) => b.time - a.time);

class Group {
  readonly sums = { count: 0, blocks: 0, total: 0, throttled: 0 };
  heldUp: HeldUp | undefined;
  readonly #causes = {} as Culprit['causes'];
  readonly #phases = {} as Culprit['phases'];
  readonly #diagnoses = new Map<Diagnosis, { time: number; longest: StallRecord }>();
  readonly #routes = new Map<string, Culprit['routes'][number]>();
  readonly #threads = new Map<string, ThreadId & { time: number }>();
  #exact = false;
  #latest: StallRecord | undefined;
  #longestStall = 0;

  add(part: StallRecord, whole: StallRecord, pid: number, isOnlyPart: boolean): void {
    const { diagnosis, threadId } = part;
    const weight = weightOf(whole);
    const [duration, throttled] = [part.duration * weight.time, part.throttled * weight.time];
    // Shorter stalls of several parts have fewer of them.
    const blocks = isOnlyPart ? weight.count : Math.round(weight.time);
    addTimes(this.sums, {
      count: whole === this.#latest ? 0 : weight.count,
      blocks,
      total: duration,
      throttled,
    });
    this.#latest = whole;
    this.#longestStall = Math.max(this.#longestStall, whole.duration - whole.causes.suspended);
    addTimes(this.#causes, part.causes, weight.time);
    addTimes(this.#phases, part.phases, weight.time);
    this.#exact ||= part.exact;

    const { time, longest } = this.#diagnoses.get(diagnosis) ?? { time: 0, longest: part };
    this.#diagnoses.set(diagnosis, {
      time: time + duration,
      longest: part.duration > longest.duration ? part : longest,
    });
    const thread = `${pid} ${threadId}`;
    this.#threads.set(thread, { pid, threadId, time: duration + (this.#threads.get(thread)?.time ?? 0) });

    const route = routeOf(part.context);
    if (route === null) return;
    const known = this.#routes.get(route);
    if (known) addTimes<'count' | 'time'>(known, { count: blocks, time: duration });
    else if (this.#routes.size < LIMITS.routesPerCulprit)
      this.#routes.set(route, { route, count: blocks, time: duration });
  }

  /** The longest part of the diagnosis with the most time gives the name and the advice. */
  total(sourceOf: (frame: Frame, worst: StallRecord) => SourceLine[]): CulpritTotal {
    const parts = mostTimeFirst(this.#diagnoses.values()).map(({ longest }) => longest);
    const [typical] = parts;
    const { name, kind, diagnosis, activity, waitsIn, unfinished, threadId } = typical;
    const worst = parts.reduce((most, each) => (each.duration > most.duration ? each : most));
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
      ...(this.heldUp && { heldUp: this.heldUp }),
      activity,
      waitsIn,
      unfinished,
      advice: adviceFor(typical, {
        causes: this.#causes,
        duration: this.sums.total,
        throttled: this.sums.throttled,
      }),
      source: excerpt.find(({ line }) => line === frame?.line)?.text.trim() ?? null,
      excerpt,
      worst,
      longestStall: this.#longestStall,
    };
  }
}

/** Adds up the parts of stalls by the user's own function, or else by their culprit's package. */
export class Culprits {
  readonly #groups = new Map<string, Group>();

  /** `parts` are the stall's `chargesOf`. Returns the culprit of each, for the requests that the stall held up. */
  add(
    stall: StallRecord,
    parts: readonly StallRecord[],
    pid: number,
    locate: Locate = (frame) => frame,
  ): Pick<Group, 'heldUp'>[] {
    return parts.map((part) => {
      const key = keyOf(part, locate);
      const group = this.#groups.get(key) ?? new Group();
      group.add(part, stall, pid, parts.length === 1);
      this.#groups.set(key, group);
      return group;
    });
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

/** Without what only the verdict and the page need. */
export function culpritOf({ worst, excerpt, longestStall, ...culprit }: CulpritTotal): Culprit {
  return culprit;
}
