// Checks the throughput that `loopscope bench` reports against tinybench, with none of its code.
import { execFileSync } from 'node:child_process';
import timers from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Bench } from 'tinybench';
import { printTable } from './figures.ts';

type Defer = (callback: () => void) => unknown;

const BATCH = 1000;

function overChannel(): Defer {
  const { port1, port2 } = new MessageChannel();
  let receiver = (): void => {};
  port1.on('message', () => receiver());
  return (callback) => {
    receiver = callback;
    port2.postMessage(null);
  };
}

const resolved = Promise.resolve();
const CASES: Record<string, () => Defer> = {
  immediate: () => (callback) => setImmediate(callback),
  timeout0: () => (callback) => setTimeout(callback, 0),
  timeout1: () => (callback) => setTimeout(callback, 1),
  nextTick: () => (callback) => process.nextTick(callback),
  microtask: () => (callback) => queueMicrotask(callback),
  promise: () => (callback) => resolved.then(callback),
  message: overChannel,
  promisedImmediate: () => (callback) => timers.setImmediate().then(callback),
  promisedTimeout: () => (callback) => timers.setTimeout(1).then(callback),
};

/** One task is many operations, so that tinybench's own await and clock do not count. */
async function operationsPerSecond(defer: Defer, operations: number, atOnce: number): Promise<number> {
  const task = (): Promise<void> =>
    new Promise((resolve) => {
      let left = operations;
      const step = (): void => {
        if (--left === 0) resolve();
        else if (left >= atOnce) defer(step);
      };
      for (let index = 0; index < atOnce; index++) defer(step);
    });
  const bench = new Bench({ time: 400, iterations: 8, warmupTime: 100, warmupIterations: 2, throws: true });
  const [{ result }] = await bench.add('task', task, { async: true }).run();
  if (result.state !== 'completed') throw new Error(`tinybench ended as ${result.state}`);
  return (operations * 1000) / result.latency.mean;
}

function jsonFrom(script: string, ...args: string[]) {
  const file = fileURLToPath(new URL(script, import.meta.url));
  return JSON.parse(execFileSync(process.execPath, [file, ...args], { encoding: 'utf8' }));
}

const [only] = process.argv.slice(2);
if (only) {
  const defer = CASES[only]();
  const chained = await operationsPerSecond(defer, /timeout/i.test(only) ? 20 : BATCH, 1);
  const batched = await operationsPerSecond(defer, BATCH, BATCH);
  process.stdout.write(JSON.stringify({ chained, batched }), () => process.exit());
} else {
  const rows = Object.keys(CASES).flatMap((id) => {
    const [ours] = jsonFrom('../dist/cli/main.js', 'bench', '--json', '--only', id).cases;
    const theirs = jsonFrom(import.meta.url, id);
    return ['chained', 'batched'].map((mode) => {
      const rates = [ours[mode].value, theirs[mode]];
      return [
        ours.name,
        mode,
        ...rates.map((rate) => Math.round(rate).toLocaleString('en')),
        (rates[0] / rates[1]).toFixed(2),
      ];
    });
  });
  printTable(`Operations a second on Node ${process.versions.node}`, [
    ['Case', 'Mode', 'loopscope bench', 'tinybench', 'Ratio'],
    ...rows,
  ]);
}
