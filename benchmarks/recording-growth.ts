// How run, attach and report grow with the length of a recording: node benchmarks/recording-growth.ts [minutes…]
//
// The program is an Express server that sends itself 50 requests a second, and blocks for 80 ms every
// five seconds. Each command tells its own CPU time and peak memory as it exits. All lengths are
// recorded side by side; the reports are made afterwards, one at a time. Attach needs Linux.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { printTable } from './figures.ts';

const MINUTES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [1, 10];
const ROOT = join(import.meta.dirname, '..');
const USAGE_AT_EXIT = `data:text/javascript,process.on('exit', () => console.log(JSON.stringify(process.resourceUsage())))`;

const server = (seconds: number): string[] => [
  '--inspect-port=0',
  '-e',
  `const orders = Array.from({ length: 1000 }, (_, id) => ({ id, note: 'order ' + id }));
  const server = require('express')().get('/orders/:id', (_, response) => response.json(orders)).listen(0, '127.0.0.1');
  const ask = () => require('http').get('http://127.0.0.1:' + server.address().port + '/orders/1', (answer) => answer.resume());
  server.on('listening', () => setInterval(ask, 20));
  setInterval(function block() { for (const end = Date.now() + 80; Date.now() < end; ); }, 5000);
  setTimeout(process.exit, ${seconds * 1000});`,
];

async function costOf(args: string[]): Promise<string[]> {
  const command = spawn(process.execPath, ['--import', USAGE_AT_EXIT, 'dist/cli/main.js', ...args], {
    cwd: ROOT,
  });
  const [usage, printed, [code]] = await Promise.all([
    text(command.stdout),
    text(command.stderr),
    once(command, 'exit'),
  ]);
  if (code !== 0) throw new Error(printed);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(usage);
  return [((userCPUTime + systemCPUTime) / 1e6).toFixed(2), (maxRSS / 1024).toFixed(0)];
}

async function costOfAttach(out: string, seconds: number): Promise<string[]> {
  const target = spawn(process.execPath, server(seconds + 30), { cwd: ROOT, stdio: 'ignore' });
  try {
    return await costOf(['attach', '--out', out, '--duration', String(seconds), String(target.pid)]);
  } finally {
    target.kill();
  }
}

const folder = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
const outOf = (name: string, minutes: number): string => join(folder, `${name}-${minutes}`);
const row = (name: string, minutes: number, cost: string[], recorded = name): (string | number)[] => [
  name,
  minutes,
  ...cost,
  (statSync(join(outOf(recorded, minutes), 'recording.jsonl.gz')).size / 1e6).toFixed(2),
];

const rows = await Promise.all([
  ...MINUTES.map(async (minutes) => {
    const program = [process.execPath, ...server(minutes * 60)];
    return row('run', minutes, await costOf(['run', '--out', outOf('run', minutes), '--', ...program]));
  }),
  ...MINUTES.map(async (minutes) =>
    row('attach', minutes, await costOfAttach(outOf('attach', minutes), minutes * 60)),
  ),
]);
for (const minutes of MINUTES)
  rows.push(row('report', minutes, await costOf(['report', outOf('run', minutes)]), 'run'));
rmSync(folder, { recursive: true });

printTable(`Each command by the length of its recording, Node ${process.versions.node}`, [
  ['Command', 'Minutes', 'CPU time, s', 'Peak memory, MB', 'Recording, MB'],
  ...rows,
]);
