// Throughput that an HTTP server loses to each tool. Needs wrk and taskset on PATH.
//
// wrk keeps one server loaded while the server switches the tools on in turn, with none between two
// of them, and counts the requests of each slice. The figure is the median loss against the two
// neighbouring slices. Comparing two processes would bury a loss of 0.5% in their own 3% of difference.
// The server and all its threads share one core, so a tool's helper threads count against it.
import { execFileSync, spawn } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { askOnce, benchmark } from './children.ts';
import { median, printTable, withError } from './figures.ts';
import { SERVERS } from './servers.ts';
import { TOOLS } from './tools.ts';

const [pattern = '', onlyConnections] = process.argv.slice(2);
const COMPARED = Object.keys(TOOLS).filter(
  (name) => !/blocked-at|newrelic|monitorEvent|samplePer/.test(name) && new RegExp(pattern).test(name),
);
const CASES: [server: string, connections: number][] = [
  ['hello', 1],
  ['hello', 64],
  ['Fastify', 64],
];
const PROCESSES = 3;
const WARM_UP_ROUNDS = 1;
const ROUNDS = 13;
// Starting or stopping a sampler disturbs the next 100 to 200 ms.
const SETTLE_MS = 220;
const SLICE_MS = 100;

interface Result {
  bare: number[];
  lost: number[][];
}

async function measure(server: string, connections: number, tools: string[]): Promise<Result> {
  let requests = 0;
  const url = await SERVERS[server](() => requests++);
  const load = ['wrk', '-t1', `-c${connections}`, '-d120s', url];
  // With one connection the two take turns anyway, and waking another core would take most of the time.
  const wrk = spawn('taskset', ['--cpu-list', connections === 1 ? '0' : '1', ...load], { stdio: 'ignore' });
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', '0', String(process.pid)]);

  async function rate(tool?: string): Promise<number> {
    const running = tool === undefined ? undefined : TOOLS[tool]();
    await sleep(SETTLE_MS);
    const [before, start] = [requests, performance.now()];
    await sleep(SLICE_MS);
    const perSecond = ((requests - before) / (performance.now() - start)) * 1000;
    running?.stop();
    return perSecond;
  }

  const result: Result = { bare: [], lost: tools.map(() => []) };
  await sleep(2000);
  let after = await rate();
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    // In a new order each time, so that none always follows the same other.
    const order = tools.map((_, index) => ({ index, key: Math.random() })).sort((a, b) => a.key - b.key);
    for (const { index } of order) {
      const [before, on] = [after, await rate(tools[index])];
      after = await rate();
      if (round < 0) continue;
      result.bare.push(after);
      result.lost[index].push(100 * (1 - (2 * on) / (before + after)));
    }
  }
  wrk.kill();
  return result;
}

await benchmark(async () => {
  const rows = [['Lost, in %'], ...COMPARED.map((name) => [name])];
  for (const [server, connections] of CASES) {
    if (onlyConnections && connections !== Number(onlyConnections)) continue;
    const results: Result[] = [];
    while (results.length < PROCESSES) results.push(await askOnce(server, connections, COMPARED));
    rows[0].push(
      `${server}, ${connections} open (bare ${Math.round(median(results.flatMap(({ bare }) => bare)))}/s)`,
    );
    for (const index of COMPARED.keys()) {
      rows[index + 1].push(
        withError(
          results.flatMap(({ lost }) => lost[index]),
          2,
        ),
      );
    }
  }
  printTable('HTTP throughput: medians with 95% intervals', rows);
}, measure);
