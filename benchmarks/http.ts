// Throughput that an HTTP server loses to each tool. Needs wrk on PATH.
//
// wrk keeps one server loaded while the server switches a tool off and on every 60 ms, and counts
// the requests of each slice. The tools take turns, and the figure is the median of the paired
// differences. Comparing two processes would bury a loss of 0.5% in their own 3% of difference.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { askOnce, benchmark } from './children.ts';
import { median, printTable, withError } from './figures.ts';
import { TOOLS } from './tools.ts';

const COMPARED = Object.keys(TOOLS).filter(
  (name) => !/blocked-at|newrelic|monitorEvent|samplePer/.test(name),
);
const PROCESSES = 4;
const ROUNDS = 25;
const SETTLE = 10;
const SLICE = 50;

interface Result {
  bare: number[];
  lost: number[][];
}

async function measure(connections: number): Promise<Result> {
  let requests = 0;
  const server = createServer((_, response) => {
    requests++;
    response.end('hello');
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  const wrk = spawn('wrk', ['-t1', `-c${connections}`, '-d60s', url], { stdio: 'ignore' });

  async function rate(tool?: string): Promise<number> {
    const running = tool === undefined ? undefined : TOOLS[tool]();
    await sleep(SETTLE);
    const [before, start] = [requests, performance.now()];
    await sleep(SLICE);
    const perSecond = ((requests - before) / (performance.now() - start)) * 1000;
    running?.stop();
    return perSecond;
  }

  const result: Result = { bare: [], lost: COMPARED.map(() => []) };
  for (let round = -2; round < ROUNDS; round++) {
    for (const [index, tool] of COMPARED.entries()) {
      const [off, on] =
        round % 2 ? [await rate(), await rate(tool)] : [await rate(tool), await rate()].reverse();
      if (round < 0) continue;
      result.bare.push(off);
      result.lost[index].push(100 * (1 - on / off));
    }
  }
  wrk.kill();
  return result;
}

await benchmark(async () => {
  const rows = [['Lost, in %'], ...COMPARED.map((name) => [name])];
  for (const connections of [1, 64]) {
    const results: Result[] = [];
    while (results.length < PROCESSES) results.push(await askOnce(connections));
    rows[0].push(`${connections} open (bare ${Math.round(median(results.flatMap(({ bare }) => bare)))}/s)`);
    for (const index of COMPARED.keys()) {
      rows[index + 1].push(
        withError(
          results.flatMap(({ lost }) => lost[index]),
          2,
        ),
      );
    }
  }
  printTable('HTTP throughput by connections: medians with 95% intervals', rows);
}, measure);
