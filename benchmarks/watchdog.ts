// What listening for stalls costs: wake-ups when there is none, and time when there is one.
// `watchdog.ts soak [minutes]` instead samples at the highest rate through collections,
// deoptimization, compiling and terminated workers, and follows the memory.
// It reads /proc, so it runs on Linux only.
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { askOnce, benchmark, Child } from './children.ts';
import { median, printTable, withError } from './figures.ts';
import { loopscope, require } from './tools.ts';

const SECONDS = 6;
const PAIRS = 41;
const SHORTEST_GAP = 0.002;

/** Spins under `depth` frames, and returns how many milliseconds of that the thread lost. */
function timeLost(duration: number, depth = 0): number {
  if (depth > 0) return timeLost(duration, depth - 1) + 0;
  let lost = 0;
  for (let before = performance.now(), end = before + duration; before < end; ) {
    const now = performance.now();
    if (now - before > SHORTEST_GAP) lost += now - before;
    before = now;
  }
  return lost;
}

const threads = (): string[] => readdirSync('/proc/self/task');

function sleepsOf(thread: string | number): number {
  const status = readFileSync(`/proc/self/task/${thread}/status`, 'utf8');
  return Number(/^voluntary_ctxt_switches:\s*(\d+)/m.exec(status)?.[1]);
}

const MEASURES = {
  /** A `stretch` of 0 is an idle loop. */
  async wakeUps(stretch: number): Promise<(string | number)[]> {
    const before = threads();
    const loop = loopscope().monitor();
    loop.on('stall', () => {});
    const [watchdog] = threads().filter((thread) => !before.includes(thread));
    await sleep(100);
    const [start, earlier, slept] = [performance.now(), loop.snapshot(), sleepsOf(watchdog)];
    let turns = 0;
    for (; performance.now() < start + SECONDS * 1000; turns++) {
      await (stretch ? turn() : sleep(SECONDS * 1000 + 1));
      timeLost(stretch);
    }
    const perSecond = ((sleepsOf(watchdog) - slept) * 1000) / (performance.now() - start);
    const { iterations, stalls } = loop.snapshot().since(earlier);
    return [stalls, iterations - turns, perSecond.toFixed(1)];
  },

  async lengthening(duration: number, depth: number, profile: boolean): Promise<string[]> {
    const shares: number[] = [];
    const delays: number[] = [];
    const stall = async (listen: boolean): Promise<number> => {
      const loop = loopscope().monitor({ profile });
      let ended = Infinity;
      if (listen) loop.on('stall', () => ended < Infinity && delays.push(performance.now() - ended));
      await sleep(1 + Math.random() * 37);
      const lost = timeLost(duration, depth);
      ended = performance.now();
      await sleep(1);
      loop.stop();
      return lost;
    };
    for (let pair = 0; pair < Math.min(PAIRS, 12_000 / duration); pair++) {
      shares.push((((await stall(true)) - (await stall(false))) / duration) * 100);
    }
    return [withError(shares, 2), median(delays).toFixed(2)];
  },

  async churn(ms: number): Promise<(string | number)[]> {
    const { stalls, named, misplaced, workers } = await require('../test/support/churn.js').churn(ms);
    return [
      stalls,
      named,
      misplaced,
      workers,
      (process.memoryUsage.rss() / 2 ** 20).toFixed(0),
      threads().length,
    ];
  },
};

async function soak(minutes: number): Promise<void> {
  const child = new Child(['--expose-gc']);
  const rows = [['Minute', 'stalls', 'with a culprit', 'wrong context', 'workers', 'resident MB', 'threads']];
  for (let fifth = 1; fifth <= 5; fifth++)
    rows.push([`${(minutes * fifth) / 5}`, ...(await child.ask<string[]>('churn', minutes * 12_000))]);
  await child.end();
  printTable('Sampling through churn', rows);
}

async function main(): Promise<void> {
  if (process.argv[2] === 'soak') return soak(Number(process.argv[3] ?? 10));

  const wakeUps = [['Loop', 'stalls', 'extra iterations', 'watchdog wake-ups a second']];
  for (const stretch of [0, 1, 20, 45]) {
    const name = stretch ? `busy, in stretches of ${stretch} ms` : 'idle';
    wakeUps.push([name, ...(await askOnce<string[]>('wakeUps', stretch))]);
  }
  printTable('With a stall listener and the default threshold', wakeUps);

  const costs = [['Stall', 'lengthened by, in %', 'ms from its end to the listener']];
  for (const [duration, depth, profile] of [
    [60, 10, false],
    [60, 60, false],
    [500, 10, false],
    [60, 10, true],
  ] as const) {
    const name = `${duration} ms, ${depth} frames deep${profile ? ', profile' : ''}`;
    costs.push([name, ...(await askOnce<string[]>('lengthening', duration, depth, profile))]);
  }
  printTable('The cost of sampling: medians with 95% intervals', costs);
}

await benchmark(main, (name: keyof typeof MEASURES, ...question: unknown[]) =>
  Reflect.apply(MEASURES[name], undefined, question),
);
