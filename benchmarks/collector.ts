// What a logged stall and a scrape cost under `register` with a port. It needs Linux and taskset.
//
// A stall's cost to the loop is the time from its end to the next poll's callbacks, beside a bare process.
// Its CPU time is that of all threads and the collector, less the stall itself. The first is left out.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, printTable } from './figures.ts';
import { Program, setUpsOf } from './set-ups.ts';

const [STALLS, SCRAPES] = [7, 30];
const CASES = { Small: { ms: 60, frames: 5, workers: 0 }, Large: { ms: 500, frames: 100, workers: 8 } };

const sourceOf = ({ ms, frames, workers }: typeof CASES.Small): string => `
  for (let left = ${workers}; left > 0; left--)
    new (require('node:worker_threads').Worker)('setInterval(() => {}, 1e6)', { eval: true });
  const { performance } = require('node:perf_hooks');
  const threadCpu = () => parseInt(require('node:fs').readFileSync('/proc/thread-self/schedstat', 'utf8')) / 1e6;
  function block(depth) {
    if (depth > 0) return block(depth - 1) + 1;
    for (const end = performance.now() + ${ms}; performance.now() < end; );
  }
  process.stdin.on('end', () => process.exit()).on('data', () => setTimeout(() => {
    const before = threadCpu();
    block(${frames});
    const [cpu, ended] = [threadCpu() - before, performance.now()];
    setImmediate(() => console.log(JSON.stringify({ cpu, held: performance.now() - ended })));
  }, 1));`;

async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as { port: number };
  await once(server.close(), 'close');
  return port;
}

/** The medians, in ms. */
async function timeStalls(program: Program): Promise<{ held: number; cpu: number }> {
  await sleep(2000);
  program.findProcesses();
  const [held, cpu]: number[][] = [[], []];
  for (let stall = 0; stall <= STALLS; stall++) {
    const before = program.usage().cpu;
    program.child.stdin?.write('.');
    const own = JSON.parse(String(await once(program.child.stdout as NodeJS.ReadableStream, 'data')));
    await sleep(200);
    held.push(own.held);
    cpu.push((program.usage().cpu - before) / 1000 - own.cpu);
  }
  return { held: median(held.slice(1)), cpu: median(cpu.slice(1)) };
}

async function measure(source: string): Promise<string[]> {
  const port = await freePort();
  const [bareSetUp, setUp] = setUpsOf(`bare,register+LOOPSCOPE_PORT=${port}`).values();
  const bareProgram = new Program(bareSetUp, ['--eval', source]);
  const bare = await timeStalls(bareProgram);
  await bareProgram.end();
  const program = new Program(setUp, ['--eval', source]);
  const ours = await timeStalls(program);
  const before = program.usage().cpu;
  let lines = 0;
  for (let scrape = 0; scrape < SCRAPES; scrape++)
    lines = (await (await fetch(`http://127.0.0.1:${port}/metrics`)).text()).split('\n').length;
  const scraping = (program.usage().cpu - before) / 1000 / SCRAPES;
  await program.end();
  return [
    (ours.held - bare.held).toFixed(2),
    (ours.cpu - bare.cpu).toFixed(1),
    scraping.toFixed(1),
    `${lines}`,
  ];
}

const rows = [
  ['A stall holds the loop for, ms'],
  ['and takes CPU time, ms'],
  ['A scrape takes CPU time, ms'],
  ['for lines'],
];
for (const sizes of Object.values(CASES))
  for (const [index, cell] of (await measure(sourceOf(sizes))).entries()) rows[index].push(cell);
printTable(`The collector on Node ${process.version}`, [['Measure', ...Object.keys(CASES)], ...rows]);
