// What each tool adds to a request, once it has settled. Needs valgrind and wrk.
//
// One process is measured before the tool is loaded and again after, since hash seeds make two processes
// differ by 0.5%. Callgrind counts the instructions of the loop's thread, outside the kernel. It runs the
// program some thirty times slower, so whatever a tool does by the clock, such as sampling, counts that many
// times over. Other threads are timed in a run of their own, at full speed.
import { execFileSync, spawn } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { getPriority, tmpdir } from 'node:os';
import { join } from 'node:path';
import { printTable } from './figures.ts';
import { SERVERS } from './servers.ts';
import { type Running, require, TOOLS } from './tools.ts';

const COMPARED: Record<string, () => Partial<Running> | undefined> = {
  ...Object.fromEntries(
    Object.entries(TOOLS).filter(([name]) => /control|^loopscope(, stall|$)|datadog/.test(name)),
  ),
  'loopscope/register': () => require('../dist/register.js'),
  'with a port': () => {
    process.env.LOOPSCOPE_PORT = '0';
    return require('../dist/register.js');
  },
};
const COUNTED = { warmUp: 50_000, settle: 45_000, requests: 12_000, counted: true };
const TIMED = { warmUp: 200_000, settle: 200_000, requests: 300_000, counted: false };
// Callgrind takes a moment to hear that it should start.
const START_EARLY_REQUESTS = 8000;
const CONNECTIONS = 64;
// Nothing else calls it, so it can tell callgrind when to cut.
const MARK = 'uv_os_getpriority';

/** In nanoseconds: the loop's thread, and all others. */
function cpuTimes(): [number, number] {
  const of = (thread: string | number): number =>
    Number.parseInt(readFileSync(`/proc/self/task/${thread}/schedstat`, 'latin1'), 10);
  const others = readdirSync('/proc/self/task').filter((thread) => +thread !== process.pid);
  return [of(process.pid), others.reduce((sum, thread) => sum + of(thread), 0)];
}

async function serve(tool: string, { warmUp, settle, requests, counted }: typeof COUNTED): Promise<void> {
  let left = 0;
  let done = (): void => {};
  const answer = (count: number): Promise<void> =>
    new Promise((resolve) => {
      [left, done] = [count, resolve];
    });
  async function shareOfOtherThreads(): Promise<number> {
    const before = cpuTimes();
    getPriority();
    await answer(requests);
    getPriority();
    const [loop, others] = cpuTimes().map((time, index) => time - before[index]);
    return (100 * others) / loop;
  }

  const url = await SERVERS.hello(() => --left === 0 && done());
  const wrk = spawn('wrk', ['-t1', `-c${CONNECTIONS}`, '-d300s', '--timeout=60s', url], { stdio: 'ignore' });
  await answer(warmUp);
  if (counted) spawn('callgrind_control', ['--instr=on', String(process.pid)], { stdio: 'ignore' });
  await answer(START_EARLY_REQUESTS);
  const bare = await shareOfOtherThreads();
  const running = COMPARED[tool]();
  await answer(settle);
  console.log((await shareOfOtherThreads()) - bare);
  wrk.kill();
  // Datadog's profiler would end the process with its signal.
  running?.stop?.();
  process.exit();
}

function run(tool: string, size: typeof COUNTED, wrapper: string[] = [], flags: string[] = []): number {
  const node = [process.execPath, ...process.execArgv, ...flags, process.argv[1], tool, JSON.stringify(size)];
  const [file, ...args] = [...wrapper, ...node];
  return Number(execFileSync(file, args, { stdio: ['ignore', 'pipe', 'ignore'], timeout: 300_000 }));
}

/** For a request, before and after. */
function instructionsOf(tool: string): number[] {
  const folder = mkdtempSync(join(tmpdir(), 'callgrind-'));
  const out = join(folder, 'out');
  const options = ['--separate-threads=yes', `--dump-before=${MARK}`, `--callgrind-out-file=${out}`];
  // With V8's compiler on the loop's thread, the code is as warm in every run.
  run(
    tool,
    COUNTED,
    ['valgrind', '--tool=callgrind', '--instr-atstart=no', ...options],
    ['--single-threaded'],
  );
  const totals = [2, 4].map(
    (part) => /^totals: (\d+)/m.exec(readFileSync(`${out}.${part}-01`, 'latin1'))?.[1],
  );
  rmSync(folder, { recursive: true });
  return totals.map((total) => Number(total) / COUNTED.requests);
}

const [tool, size] = process.argv.slice(2);
if (size) {
  await serve(tool, JSON.parse(size));
} else {
  const rows = [['Tool', 'Bare request', 'Instructions added', 'In %', "Other threads, % of the loop's CPU"]];
  for (const name of Object.keys(COMPARED)) {
    const [bare, count] = instructionsOf(name);
    const added = [(count - bare).toFixed(0), (100 * (count / bare - 1)).toFixed(2)];
    rows.push([name, bare.toFixed(0), ...added, run(name, TIMED).toFixed(2)]);
  }
  printTable(`A server that answers "hello" on ${CONNECTIONS} connections`, rows);
}
