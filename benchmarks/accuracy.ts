// What each tool reports when what really happened is known. Every cell has a process of its own.
import { spawn } from 'node:child_process';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { askOnce, benchmark } from './children.ts';
import { median, printTable, quantile } from './figures.ts';
import { loopscope, require, TOOLS } from './tools.ts';

const { spin, sleep, turn, inPoll } = require('../test/support/kit.js');
const { receivePackets } = require('../test/support/packets.js');

const COMPARED = Object.keys(TOOLS);
const REPEATS = 3;
const PERCENTILES = [50, 80, 90, 95, 99];

/** Gives the tools that sample on a timer their samples, without leaving the loop idle. */
async function keepTurning(): Promise<void> {
  for (const end = performance.now() + 25; performance.now() < end; ) await turn();
}

const SCENARIOS: Record<string, (start: () => void) => Promise<unknown>> = {
  'Idle for 500 ms after start': (start) => {
    start();
    return sleep(500);
  },
  'Idle for 500 ms after spawn': async (start) => {
    spawn('sleep', ['0.6']);
    start();
    await sleep(500);
  },
  '200 ms block in a timer': async (start) => {
    start();
    await keepTurning();
    await sleep(1).then(() => spin(200));
  },
  '200 ms block in an I/O callback': async (start) => {
    start();
    await keepTurning();
    await inPoll(() => spin(200));
  },
  '5 ms block in a timer': async (start) => {
    start();
    await keepTurning();
    await sleep(1).then(() => spin(5));
  },
  '100 ms block right after start': async (start) => {
    start();
    spin(100);
  },
};

async function largestDelay(tool: string, scenario: string): Promise<number> {
  // Compiling the benchmark's own code is no part of the scenario.
  await keepTurning();
  await sleep(5);
  let maxDelay = (): number => Number.NaN;
  await SCENARIOS[scenario](() => {
    maxDelay = TOOLS[tool]();
  });
  await keepTurning();
  return maxDelay();
}

async function againstPackets(): Promise<Record<string, number[]>> {
  const loop = loopscope().monitor();
  const builtIn = [{}, { samplePerIteration: true } as object].map((each) => monitorEventLoopDelay(each));
  let before = loop.snapshot();
  const packets: { wait: number }[] = await receivePackets(8000, () => {
    before = loop.snapshot();
    for (const histogram of builtIn) histogram.enable();
    setInterval(spin, 400, 100);
  });
  const { delay } = loop.snapshot().since(before);
  const waits = packets.map(({ wait }) => wait);
  return {
    'Packets really waited': PERCENTILES.map((p) => quantile(waits, p / 100)),
    loopscope: PERCENTILES.map((p) => delay.percentile(p)),
    'monitorEventLoopDelay()': PERCENTILES.map((p) => builtIn[0].percentile(p) / 1e6),
    'with samplePerIteration': PERCENTILES.map((p) => builtIn[1].percentile(p) / 1e6),
  };
}

const shown = (ms: number): string => ms.toFixed(ms >= 100 ? 0 : ms >= 1 ? 1 : 2);

await benchmark(
  async () => {
    const rows = [['What really happened', ...COMPARED]];
    for (const scenario of Object.keys(SCENARIOS)) {
      const row = [scenario];
      for (const tool of COMPARED) {
        const results: number[] = [];
        while (results.length < REPEATS) results.push(await askOnce(tool, scenario));
        row.push(shown(median(results)));
      }
      rows.push(row);
    }
    printTable(`Largest delay reported, in ms (median of ${REPEATS})`, rows);
    printTable('Delay with the loop blocked for 100 ms of every 400, in ms', [
      ['', ...PERCENTILES.map((p) => `p${p}`)],
      ...Object.entries(await askOnce<Record<string, number[]>>()).map(([name, values]) => [
        name,
        ...values.map(shown),
      ]),
    ]);
  },
  (tool?: string, scenario?: string) => (tool && scenario ? largestDelay(tool, scenario) : againstPackets()),
);
