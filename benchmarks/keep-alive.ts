// Who names the line that keeps a program alive, and at what cost: loopscope, why-is-node-running,
// wtfnode and Jest's --detectOpenHandles. It needs redis-server. `answers` or `cost` runs one half.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median, printTable, shuffled, withError } from './figures.ts';

const require = createRequire(import.meta.url);
const [half, rounds = '7'] = process.argv.slice(2);
const HOST = '127.0.0.1';
const FOLDER = join(import.meta.dirname, 'keep-alive');
const [CHILD, PROGRAMS] = ['child.cjs', 'programs.cjs'].map((name) => join(FOLDER, name));
const RUN = [join(import.meta.dirname, '../dist/cli/main.js'), 'run'];
const JEST_CONFIG = JSON.stringify({ rootDir: FOLDER, testRegex: 'child.cjs', transform: {} });
const JEST = [require.resolve('jest/bin/jest'), '--config', JEST_CONFIG, '--runInBand', '--forceExit'];
const scratch = mkdtempSync(join(tmpdir(), 'keep-alive-'));

/** Node's arguments for each. */
const TOOLS: Record<string, string[]> = {
  'loopscope run': [...RUN, CHILD],
  'why-is-node-running': [CHILD],
  wtfnode: [CHILD],
  'Jest --detectOpenHandles': [...JEST, '--detectOpenHandles'],
};

function outputOf(args: string[], env: Record<string, string>): Promise<string> {
  const options = { env: { ...process.env, ...env }, timeout: 60_000, maxBuffer: Infinity };
  return new Promise((resolve) =>
    execFile(process.execPath, args, options, (_, stdout, stderr) => resolve(stdout + stderr)),
  );
}

/** A server whose responses never end, and a Redis. Returns their ports as variables, and what stops them. */
async function startPeers(): Promise<[Record<string, string>, () => void]> {
  const [server, spare] = [createServer((_, response) => response.write('.')), createServer()];
  new (require('ws').WebSocketServer)({ server });
  await Promise.all([server, spare].map((each) => once(each.listen(0, HOST), 'listening')));
  const [ECHO_PORT, REDIS_PORT] = [server, spare].map((each) => `${(each.address() as AddressInfo).port}`);
  await once(spare.close(), 'close');
  const redis = spawn('redis-server', ['--bind', HOST, '--port', REDIS_PORT, '--save', ''], { cwd: scratch });
  await once(redis.stdout, 'data');
  return [{ ECHO_PORT, REDIS_PORT }, () => void (redis.kill() && server.close())];
}

function linesMarked(program: string, mark: string): number[] {
  const lines = readFileSync(PROGRAMS, 'utf8').split('\n');
  const first = lines.findIndex((line) => line.startsWith(`exports['${program}']`));
  const last = lines.indexOf('};', first);
  return lines.flatMap((line, index) =>
    index > first && index < last && line.endsWith(`// ${mark}`) ? index + 1 : [],
  );
}

/** A rival is right if the line is anywhere in its output. loopscope must give it as what keeps the loop alive. */
async function answerOf(tool: string, program: string, peers: Record<string, string>): Promise<string> {
  const isOurs = tool === 'loopscope run';
  const args = isOurs ? [...RUN, '--timeout', '2000', CHILD] : TOOLS[tool];
  const output = await outputOf(args, { ...peers, TOOL: tool, PROGRAM: program });
  const text = isOurs
    ? [/^loopscope: .*/m, /^Alive .*(\n .*)*/m]
        .map((part) => part.exec(output)?.[0])
        .join()
        .replace(/.*does not keep it alive/g, '')
    : output;
  const names = (line: number): boolean => new RegExp(`programs\\.cjs:${line}\\b`).test(text);
  if (!linesMarked(program, 'cause').every(names)) return 'missed';
  return linesMarked(program, 'fine').some(names) ? 'also a wrong line' : 'right';
}

async function compareAnswers(): Promise<void> {
  const [peers, stopPeers] = await startPeers();
  const tools = Object.keys(TOOLS);
  const rows: string[][] = [];
  for (const program of Object.keys(require(PROGRAMS)).filter((name) =>
    name.includes(process.env.ONLY ?? ''),
  )) {
    const row = [program];
    for (const tool of tools) row.push(await answerOf(tool, program, peers));
    rows.push(row);
  }
  stopPeers();
  const right = tools.map((_, index) => `${rows.filter((row) => row[index + 1] === 'right').length}`);
  printTable('The line that keeps it alive', [['Program', ...tools], ...rows, ['Right', ...right]]);
}

async function compareCosts(): Promise<void> {
  const setUps: Record<string, string[]> = { Node: [CHILD], Jest: JEST, 'monitor()': [CHILD], ...TOOLS };
  const measured: Record<string, Record<string, number>[]> = {};
  const COSTS_FILE = join(scratch, 'costs.json');
  for (let round = 0; round < Number(rounds); round++) {
    for (const [name, args] of shuffled(Object.entries(setUps))) {
      rmSync(COSTS_FILE, { force: true });
      await outputOf(args, { TOOL: name, COSTS_FILE });
      measured[name] = [...(measured[name] ?? []), JSON.parse(readFileSync(COSTS_FILE, 'utf8'))];
    }
  }
  const tools = ['monitor()', ...Object.keys(TOOLS)];
  const rows = Object.keys(measured.Node[0]).map((workload) => {
    const costs = (name: string): number[] => measured[name].map((each) => each[workload]);
    const added = (tool: string): string => {
      const bare = median(costs(tool.startsWith('Jest') ? 'Jest' : 'Node'));
      return withError(
        costs(tool).map((cost) => cost - bare),
        2,
      );
    };
    return [workload, median(costs('Node')).toFixed(2), ...tools.map(added)];
  });
  printTable('CPU time added to the process, in µs', [['Operation', 'Node alone', ...tools], ...rows]);
}

if (half !== 'cost') await compareAnswers();
if (half !== 'answers') await compareCosts();
rmSync(scratch, { recursive: true });
