import { AssertionError } from 'node:assert';
import { performance } from 'node:perf_hooks';
import { ownTimeOf } from './analysis/diagnosis.js';
import { incidentsOf } from './analysis/stall.js';
import { monitor, type Resource, type Stall } from './index.js';
import { checkBoolean, checkDuration, checkKeys, invalidArgument } from './model/errors.js';
import { formatDuration } from './model/format.js';
import { blameOf, shortPath } from './model/names.js';
import { describeResource } from './model/resources.js';
import { watchNewResources } from './monitor/resources/leaks.js';
import { timeoutPrototype } from './monitor/timers.js';

export interface NoStallOptions {
  /** The shortest busy stretch that fails, in milliseconds. Default 50. */
  threshold?: number;
  /** Sample at the highest rate, as in `monitor()`. Default `false`. */
  profile?: boolean;
}

export interface NoLeakOptions {
  /** How many milliseconds are left after `fn` for what is closing to close. Default 250. */
  within?: number;
  /** Also fail for timers and sockets that do not keep the loop alive. Default `false`. */
  unreferenced?: boolean;
}

const STALLS_LISTED = 5;
const LEAKS_LISTED = 10;
const LOOK_EVERY_MS = 5;

/** As for budgets and `--fail-on-stall`. */
const counts = ({ kind }: Pick<Stall, 'kind'>): boolean => kind !== 'expected' && kind !== 'loading';

/** A stall that several callbacks share names each of them, with its own time. */
function linesOf(stall: Stall, threshold: number): string[] {
  const blocks = incidentsOf(stall, threshold).filter(counts);
  const lines = blocks
    .slice(0, STALLS_LISTED)
    .map(
      (block) =>
        `  ${formatDuration(block.duration)} in ${blameOf(block) ?? block.activity ?? 'unknown code'}`,
    );
  return [String(stall), ...(blocks.length > 1 ? lines : [])];
}

/**
 * Runs `fn` and resolves to its result. If it blocks the loop for `threshold` or longer, rejects
 * with an AssertionError that names the culprit and has the `stalls`.
 */
export async function assertNoStall<Result>(
  fn: () => Result,
  options: NoStallOptions = {},
): Promise<Awaited<Result>> {
  if (typeof fn !== 'function') throw invalidArgument('fn', 'a function', fn);
  checkKeys('options', options, ['threshold', 'profile']);
  const { threshold = 50, profile } = options;
  checkDuration('threshold', threshold);

  const stalls: Stall[] = [];
  const loop = monitor({ stallThreshold: threshold, timers: false, profile });
  let began = Infinity;
  let result: Awaited<Result>;
  try {
    loop.on('stall', (stall) => {
      // The code under test is not to blame for time before it began.
      const ownTime = ownTimeOf(stall) - Math.max(0, began - stall.start);
      if (ownTime >= threshold && counts(stall)) stalls.push(stall);
    });
    began = performance.now();
    result = await fn();
  } finally {
    loop.stop();
  }
  if (stalls.length === 0) return result;

  const worst = stalls.toSorted((a, b) => b.duration - a.duration).slice(0, STALLS_LISTED);
  const rest = stalls.length > worst.length ? [`and ${stalls.length - worst.length} more`] : [];
  const message = [
    `The event loop was blocked for ${threshold} ms or more:`,
    ...worst.flatMap((stall) => linesOf(stall, threshold)),
    ...rest,
  ].join('\n  ');
  // For any other operator, Jest adds a comparison of two undefined values.
  throw Object.assign(new AssertionError({ message, operator: 'fail' }), { stalls });
}

/** On a real timer, whatever fakes the test has installed. */
function sleep(ms: number): Promise<void> {
  const Timeout = timeoutPrototype()?.constructor;
  return new Promise((resolve) =>
    Timeout ? new Timeout(resolve, ms, undefined, false, true).refresh() : setTimeout(resolve, ms),
  );
}

/**
 * Runs `fn` and resolves to its result. If it leaves behind anything that keeps the loop alive, rejects
 * with an AssertionError that names the line that made each, and has the `resources`.
 */
export async function assertNoLeak<Result>(
  fn: () => Result,
  options: NoLeakOptions = {},
): Promise<Awaited<Result>> {
  if (typeof fn !== 'function') throw invalidArgument('fn', 'a function', fn);
  checkKeys('options', options, ['within', 'unreferenced']);
  const { within = 250, unreferenced = false } = options;
  checkDuration('within', within);
  checkBoolean('unreferenced', unreferenced);

  const made = watchNewResources();
  const leftBehind = () => made.list().filter(({ referenced }) => referenced || unreferenced);
  let result: Awaited<Result>;
  let resources: Resource[];
  try {
    result = await fn();
    // Counted in sleeps, so that a loop that is held up still gets its turns.
    let waited = 0;
    do {
      await sleep(Math.min(within, LOOK_EVERY_MS));
      waited += LOOK_EVERY_MS;
      resources = leftBehind();
    } while (resources.length > 0 && waited < within);
  } finally {
    made.stop();
  }
  if (resources.length === 0) return result;

  const rest = resources.length > LEAKS_LISTED ? [`and ${resources.length - LEAKS_LISTED} more`] : [];
  const lines = resources.slice(0, LEAKS_LISTED).map((each) => describeResource(each, shortPath));
  const message = ['The function left behind:', ...lines, ...rest].join('\n  ');
  throw Object.assign(new AssertionError({ message, operator: 'fail' }), { resources });
}
