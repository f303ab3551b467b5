// Tells a number of resources that keeps rising from one that has risen to its level.
import type { Growth, ResourcesRecord } from '../model/census.js';
import { sum } from '../model/numbers.js';
import type { ResourceGroup } from '../model/resources.js';

const MOST_POINTS = 128;
const MOST_SERIES = 500;
const LEAST = { growth: 20, ms: 2000, events: 100 };
/** Each quarter of the span must have added this share of the whole growth. */
const LEAST_IN_A_QUARTER = 1 / 12;
/** Of timers whose delay is not known. */
const ASSUMED_DELAY_MS = 5 * 60_000;
/** A connection can have a few timers and sockets of its own. */
const MOST_FOR_A_CONNECTION = 4;

interface Point extends Pick<ResourcesRecord, 'time' | 'events'> {
  counts: Map<string, number>;
}

type Clock = 'time' | 'events';

/** A detail can change with the count, as a timer's delay or a lone child's process id does. */
function keyOf({ type, place, origin, accepted, detail }: ResourceGroup): string {
  return JSON.stringify([type, accepted ?? origin ?? place ?? (type === 'request' ? detail : '')]);
}

/**
 * The lowest count in each quarter, and then the last. A burst leaves the lowest as it was. A quarter begins at
 * the census nearest to its edge, since an overloaded loop takes few.
 */
function floorsOf(points: readonly Point[], key: string, clock: Clock): number[] {
  const [first, last] = [points[0][clock], points[points.length - 1][clock]];
  const countAt = (point: Point): number => point.counts.get(key) ?? 0;
  const floors = [0, 1, 2, 3].map((quarter) => {
    const [from, to] = [quarter, quarter + 1].map((edge) => first + ((last - first) * edge) / 4);
    const distance = (point: Point): number => Math.abs(point[clock] - from);
    const nearest = points.reduce((best, point) => (distance(point) <= distance(best) ? point : best));
    const within = points.filter((point) => point[clock] > from && point[clock] < to);
    return Math.min(...[nearest, ...within].map(countAt));
  });
  return [...floors, countAt(points[points.length - 1])];
}

function isSteady(floors: number[]): boolean {
  const growth = floors[floors.length - 1] - floors[0];
  const steps = floors.slice(1).map((floor, index) => floor - floors[index]);
  return growth >= LEAST.growth && steps.every((step) => step >= growth * LEAST_IN_A_QUARTER);
}

/** The counts of a thread's resources over time, in bounded memory. */
export class ResourceCounts {
  #points: Point[] = [];
  /** The latest of each series. */
  readonly #groups = new Map<string, ResourceGroup>();
  #leastGap = 0;

  add({ time, events, resources }: ResourcesRecord): void {
    const counts = new Map<string, number>();
    for (const group of resources) {
      // Node's own immediates follow from something else.
      if (group.type === 'immediate' && !group.place) continue;
      const key = keyOf(group);
      if (!this.#groups.has(key) && this.#groups.size === MOST_SERIES) continue;
      if (!counts.has(key)) this.#groups.set(key, group);
      counts.set(key, (counts.get(key) ?? 0) + group.count);
    }
    // The last point is always the latest, and stays only if it is far enough from the one before.
    const [before, last] = [this.#points.at(-2), this.#points.at(-1)];
    if (before && last && last.time - before.time < this.#leastGap) this.#points.pop();
    this.#points.push({ time, events, counts });
    if (this.#points.length <= MOST_POINTS) return;
    this.#leastGap = (2 * (time - this.#points[0].time)) / MOST_POINTS;
    this.#points = this.#points.filter((_, index) => index % 2 === 0);
  }

  /** Up to `end`, largest first. */
  growthUntil(end: Pick<Point, Clock>): Growth[] {
    const recorded = this.#points.filter(({ time }) => time <= end.time);
    const all = [...recorded, { ...end, counts: recorded.at(-1)?.counts ?? new Map() }];
    const accepted = ({ counts }: Point): number =>
      sum([...counts], ([key, count]) => (this.#groups.get(key)?.accepted ? count : 0));
    const growths = [...this.#groups].flatMap(([key, group]): Growth[] => {
      const points = all.slice(all.findIndex(({ counts }) => counts.has(key)));
      const [first, last] = [points[0], points[points.length - 1]];
      const [from, to] = [first, last].map(({ counts }) => counts.get(key) ?? 0);
      const duration = (points.find(({ counts }) => counts.get(key) === to) ?? last).time - first.time;
      // Timeouts pile up until the first of them fire.
      const settles = group.type === 'timer' && !group.repeats ? 2 * (group.delay ?? ASSUMED_DELAY_MS) : 0;
      if (duration < Math.max(LEAST.ms, settles)) return [];
      if (
        !group.accepted &&
        to - from <= MOST_FOR_A_CONNECTION * Math.max(0, accepted(last) - accepted(first))
      )
        return [];
      // Intervals that each request leaves behind stop growing when the load stops, but not before.
      const followsLoad = group.repeats && last.events - first.events >= LEAST.events;
      const clocks: Clock[] = followsLoad ? ['time', 'events'] : ['time'];
      if (!clocks.some((clock) => isSteady(floorsOf(points, key, clock)))) return [];
      const { type, detail, place } = group;
      const of = group.accepted ? 'connections' : group.repeats ? 'intervals' : null;
      return [{ type, detail, place, from, to, duration, of }];
    });
    return growths.sort((a, b) => b.to - a.to);
  }
}
