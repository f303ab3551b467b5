// The time of every public call, on a loop that has seen little and on one whose histograms hold
// durations from a microsecond to 100 ms. Then memory, and the rate of phase events.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createServer, get, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { Monitor, Snapshot } from '../dist/index.js';
import { askOnce, benchmark } from './children.ts';
import { median, printTable } from './figures.ts';
import { loopscope, require } from './tools.ts';

const { spin, sleep, turn, inPoll } = require('../test/support/kit.js');

const PERCENTILES = [50, 90, 95, 99, 99.9];
const ENTRY = require.resolve('../dist/index.js');

function microseconds(call: () => unknown): number {
  const batches: number[] = [];
  for (const end = performance.now() + 200; performance.now() < end; ) {
    const start = performance.now();
    for (let count = 0; count < 20; count++) call();
    batches.push(((performance.now() - start) * 1000) / 20);
  }
  return median(batches);
}

async function work(rounds: number, longest: number): Promise<void> {
  const block = (): void => spin(0.001 * (longest * 1000) ** (Math.random() ** 3));
  for (let round = 0; round < rounds; round++) {
    await turn().then(block);
    await inPoll(block);
    await sleep(1).then(block);
  }
}

async function timeCalls(rounds: number, longest: number): Promise<Record<string, number>> {
  const { monitor, currentPhase, label, waitOf, Snapshot } = loopscope();
  const { prometheus } = require('../dist/exporters/prometheus.js');
  const { pressure } = require('../dist/pressure.js');
  const startAndStop = microseconds(() => monitor().stop());
  const loop: Monitor = monitor();
  await work(rounds, longest);
  const before = loop.snapshot();
  await work(rounds, longest);
  const snapshot = loop.snapshot();
  const text = JSON.stringify(snapshot);
  const fleet: Snapshot[] = Array(100).fill(snapshot);
  const { metrics } = prometheus(loop);
  const guard = pressure(loop);
  const calls: Record<string, () => unknown> = {
    'snapshot(), since() and five percentiles': () => {
      const { delay } = loop.snapshot().since(before);
      return PERCENTILES.map((p) => delay.percentile(p));
    },
    'snapshot()': () => loop.snapshot(),
    'delay.buckets()': () => snapshot.delay.buckets(),
    'JSON.stringify(snapshot)': () => JSON.stringify(snapshot),
    'Snapshot.fromJSON(text)': () => Snapshot.fromJSON(text),
    'Snapshot.merge() of 100': () => Snapshot.merge(fleet),
    'String(loop.snapshot())': () => String(loop.snapshot()),
    'prometheus(loop).metrics()': metrics,
    'pressure(loop).overloaded': () => guard.overloaded,
    'currentPhase()': currentPhase,
    'a second monitor(), and stop()': () => monitor().stop(),
  };
  return {
    ...Object.fromEntries(Object.entries(calls).map(([name, call]) => [name, microseconds(call)])),
    'the first monitor(), and stop()': startAndStop,
    ...(await inRequest(longest, (request) => ({
      'waitOf(request)': microseconds(() => waitOf(request)),
      'label(name, fn)': microseconds(() => label('work', () => {})),
    }))),
  };
}

/** Calls `measure` in the second request to a server, once that has waited behind ten blocks of `longest` ms. */
async function inRequest<Result>(
  longest: number,
  measure: (request: IncomingMessage) => Result,
): Promise<Result> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const ask = async (): Promise<IncomingMessage> => {
    get({ host: '127.0.0.1', port: (server.address() as AddressInfo).port });
    return (await once(server, 'request'))[0];
  };
  loopscope().waitOf(await ask());
  const request = await ask();
  for (let block = 0; block < 10; block++) await sleep(1).then(() => spin(longest));
  await sleep(5);
  return measure(request);
}

async function phaseEvents(): Promise<string> {
  let events = 0;
  const loop = loopscope().monitor();
  loop.on('phase', () => events++);
  const start = performance.now();
  await new Promise((resolve) => {
    let left = 2_000_000;
    const step = (): unknown => (--left ? setImmediate(step) : resolve(null));
    step();
  });
  loop.stop();
  const rate = events / (performance.now() - start) / 1000;
  return `${rate.toFixed(2)} million a second, ${loop.snapshot().dropped} dropped`;
}

/** In a new process that has loaded nothing else. */
function fresh(source: string): number[] {
  const flags = ['--expose-gc', '--input-type=commonjs'];
  return JSON.parse(execFileSync(process.execPath, flags, { input: source, encoding: 'utf8' }));
}

function memory(): string {
  const added =
    fresh(`const chain = (left) => new Promise(function step(done) { left-- ? setImmediate(step, done) : done(); });
    const used = () => { gc(); gc(); const { heapUsed, external } = process.memoryUsage(); return heapUsed + external; };
    (async () => {
      await chain(1e5);
      const before = used(), added = [];
      require(${JSON.stringify(ENTRY)}).monitor();
      while (added.length < 3) added.push(await chain(1e6).then(used) - before);
      console.log(JSON.stringify(added));
    })();`);
  return `${added.map((bytes) => Math.round(bytes / 1024)).join(', ')} kB`;
}

await benchmark(
  async () => {
    const small = await askOnce<Record<string, number>>(3, 0.01);
    const large = await askOnce<Record<string, number>>(300, 100);
    printTable('Calls: medians, in µs', [
      ['Call', 'Small', 'Large'],
      ...Object.keys(small).map((name) => [
        name,
        ...[small, large].map((times) => times[name].toFixed(times[name] < 1 ? 3 : 0)),
      ]),
    ]);
    printTable('Memory and events', [
      ['Measure', 'Result'],
      ['Heap and buffers added after 1, 2 and 3 million iterations', memory()],
      ['Events to a phase listener', await askOnce()],
    ]);
  },
  (rounds?: number, longest?: number) => (rounds && longest ? timeCalls(rounds, longest) : phaseEvents()),
);
