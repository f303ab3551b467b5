// What `loopscope run --out` costs an HTTP server: node benchmarks/recording-cost.ts [seconds]
//
// Four copies of one server wait side by side: two bare, one recorded, one recorded with --profile.
// wrk loads one at a time for a second, in a new order each round, and each result is divided by the
// first bare server's in that round. The second bare server is the control: it shows the noise. A
// process can be lucky in how it was compiled or laid out, so all four are replaced every few rounds.
// The commands go on polling their idle servers meanwhile, which wrk's core has room for.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median, printTable, withError } from './figures.ts';

const SECONDS = Number(process.argv[2] ?? 75);
const ROUNDS_PER_PROCESS = 4;
const CLI = join(import.meta.dirname, '../dist/cli/main.js');
const SERVER = `const server = require('http').createServer((request, response) => response.end('hello'));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.resume().on('end', () => process.exit());`;

const folder = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
const recorded = (...flags: string[]): string[] => [CLI, 'run', ...flags, '--', process.execPath];
const VARIANTS: Record<string, string[]> = {
  bare: [],
  'bare again (control)': [],
  '--out': recorded('--out', join(folder, 'plain')),
  '--out --profile': recorded('--out', join(folder, 'profiled'), '--profile'),
};

interface Server {
  name: string;
  child: ChildProcess;
  port: number;
}

async function startServer(name: string): Promise<Server> {
  const child = spawn(process.execPath, [...VARIANTS[name], '-e', SERVER], {
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const [port] = await once(child.stdout, 'data');
  return { name, child, port: Number(port) };
}

function requestsPerSecond({ port }: Server): number {
  const output = execFileSync('wrk', ['-t1', '-c32', '-d1s', `http://127.0.0.1:${port}/`], {
    encoding: 'utf8',
  });
  return Number(/Requests\/sec:\s+([\d.]+)/.exec(output)?.[1]);
}

const names = Object.keys(VARIANTS);
const rounds: Record<string, number>[] = [];
for (const deadline = Date.now() + SECONDS * 1000; Date.now() < deadline; ) {
  const servers = await Promise.all(names.map(startServer));
  // The first round only warms them up.
  for (let round = 0; round <= ROUNDS_PER_PROCESS && (round < 2 || Date.now() < deadline); round++) {
    const order = servers.map((_, index) => servers[(index + round) % servers.length]);
    const rates = Object.fromEntries(order.map((server) => [server.name, requestsPerSecond(server)]));
    if (round > 0) rounds.push(rates);
  }
  await Promise.all(servers.map(({ child }) => child.stdin?.end() && once(child, 'exit')));
}
rmSync(folder, { recursive: true });

printTable(`HTTP throughput under loopscope run, Node ${process.versions.node}, ${rounds.length} rounds`, [
  ['Server', 'Requests/s', 'Cost, %'],
  ...names.map((name) => [
    name,
    Math.round(median(rounds.map((rates) => rates[name]))),
    name === 'bare'
      ? ''
      : withError(
          rounds.map((rates) => 100 * (1 - rates[name] / rates.bare)),
          1,
        ),
  ]),
]);
