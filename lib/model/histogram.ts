import { highest } from './numbers.js';

// The grid of native/layout.h: 64 buckets to each doubling from 2^-14 ms, after one for all below.
const PER_DOUBLING = 64;
const LOWEST = 2 ** -14;
export const BUCKET_COUNT = 41 * PER_DOUBLING + 1;

let edgeTable: Float64Array | undefined;

/** Bucket `i` holds the values from `edges()[i]` up to, but without, `edges()[i + 1]`. */
export function edges(): Float64Array {
  edgeTable ??= new Float64Array(BUCKET_COUNT + 1).map((_, index) =>
    index === 0
      ? 0
      : LOWEST *
        2 ** Math.floor((index - 1) / PER_DOUBLING) *
        (1 + ((index - 1) % PER_DOUBLING) / PER_DOUBLING),
  );
  return edgeTable;
}

export function bucketOf(value: number): number {
  const edge = edges();
  let low = 0;
  let high = BUCKET_COUNT - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (edge[middle] <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

function middleOf(bucket: number): number {
  const edge = edges();
  return (edge[bucket] + edge[bucket + 1]) / 2;
}

/** Durations in a span of time. All but `open` and `carried` describe those that ended in it. */
export interface Histogram {
  /** The bucket of `counts[0]`. The first and the last count are above zero. */
  readonly first: number;
  readonly counts: Float64Array;
  readonly sum: number;
  readonly min: number;
  readonly max: number;
  /** How long each duration still going on at the span's end had lasted by then. */
  readonly open: readonly number[];
  /** The same for the span's start: time that is in the other fields but lies before the span. */
  readonly carried: readonly number[];
}

export const EMPTY: Histogram = {
  first: 0,
  counts: new Float64Array(0),
  sum: 0,
  min: 0,
  max: 0,
  open: [],
  carried: [],
};

/** Where one span ends and the next begins, the same piece is open in one and carried in the other. */
function cancel(open: number[], carried: number[]): Pick<Histogram, 'open' | 'carried'> {
  if (open.length === 0 || carried.length === 0) return { open, carried };
  const unmatched = new Map<number, number>();
  for (const piece of open) unmatched.set(piece, (unmatched.get(piece) ?? 0) + 1);
  for (const piece of carried) unmatched.set(piece, (unmatched.get(piece) ?? 0) - 1);
  const result = { open: [] as number[], carried: [] as number[] };
  for (const [piece, balance] of unmatched) {
    for (let left = Math.abs(balance); left > 0; left--) result[balance > 0 ? 'open' : 'carried'].push(piece);
  }
  return result;
}

/** What `later` has that `earlier` has not, in memory of its own. */
export function subtract(later: Histogram, earlier: Histogram): Histogram {
  const { open, carried } = cancel([...later.open, ...earlier.carried], [...later.carried, ...earlier.open]);
  const all = later.counts.length === 0 ? later.counts : later.counts.slice();
  const gone = earlier.counts;
  if (gone.length === 0)
    return { first: later.first, counts: all, sum: later.sum, min: later.min, max: later.max, open, carried };

  const shift = earlier.first - later.first;
  const overlapEnd = Math.min(all.length, gone.length + shift);
  for (let index = Math.max(0, shift); index < overlapEnd; index++) {
    all[index] = Math.max(0, all[index] - gone[index - shift]);
  }
  let from = 0;
  let to = all.length;
  while (from < to && all[from] === 0) from++;
  while (from < to && all[to - 1] === 0) to--;
  if (from === to) return { ...EMPTY, open, carried };

  const counts = all.subarray(from, to);
  const first = later.first + from;
  const sum = Math.max(0, later.sum - earlier.sum);
  // An extreme is known exactly if it is new, and otherwise by its bucket.
  const within = (bucket: number): number => {
    const value = counts.length === 1 ? sum / counts[0] : middleOf(bucket);
    return Math.min(
      Math.max(value, edges()[bucket], later.min),
      edges()[bucket + 1] * (1 - Number.EPSILON),
      later.max,
    );
  };
  const min = later.min < earlier.min ? later.min : within(first);
  const max = later.max > earlier.max ? later.max : within(first + counts.length - 1);
  return { first, counts, sum, min: Math.min(min, max), max, open, carried };
}

export function add(histograms: readonly Histogram[]): Histogram {
  const { open, carried } = cancel(
    histograms.flatMap((each) => each.open),
    histograms.flatMap((each) => each.carried),
  );
  const filled = histograms.filter((each) => each.counts.length > 0);
  if (filled.length === 0) return { ...EMPTY, open, carried };

  const first = filled.reduce((lowest, each) => Math.min(lowest, each.first), BUCKET_COUNT);
  const end = highest(filled, (each) => each.first + each.counts.length);
  const total = {
    first,
    counts: new Float64Array(end - first),
    sum: 0,
    min: Infinity,
    max: 0,
    open,
    carried,
  };
  for (const { first: from, counts, sum, min, max } of filled) {
    for (let index = 0; index < counts.length; index++) total.counts[from - first + index] += counts[index];
    total.sum += sum;
    total.min = Math.min(total.min, min);
    total.max = Math.max(total.max, max);
  }
  return total;
}

/** Counts what is still open as having ended. */
export function finish(histogram: Histogram): Histogram {
  const ended = histogram.open.map((value) => ({
    ...EMPTY,
    first: bucketOf(value),
    counts: Float64Array.of(1),
    sum: value,
    min: value,
    max: value,
  }));
  return add([{ ...histogram, open: [] }, ...ended]);
}
