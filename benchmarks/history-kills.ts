// Whether a history is true up to the last second: node benchmarks/history-kills.ts [kills] [ways]
//
// A Fastify shop under load writes down its own blocks. It is killed by SIGKILL at random instants, in a
// hang, and by the heap limit; `ways` picks among random,hang,heap. In turn, it has LOOPSCOPE_DIR or not,
// and its collector is killed with it or not. With both, its files in memory are removed too, as a
// container's are. Each report must have the start, the end to within a second, every block that was over a
// second before it, at its time and with its function and route, and no such block that did not happen.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable } from './figures.ts';
import { CLI, startShop } from './history-load.ts';
import { require } from './tools.ts';

const { collectorsOf } = require('../test/support/processes.js');
const { registeredThreads } = require('../build-lib/collector/history/tails.js');

const KILLS = Number(process.argv[2] ?? 100);
const WAYS = (process.argv[3] ?? 'random,hang,heap').split(',');
const LAST_SECOND_MS = 1000;
const SAME_INSTANT_MS = 25;

interface Stall {
  start: number;
  duration: number;
  unfinished: boolean;
  caller?: { function: string };
  context?: { route: string };
  blocks: Stall[];
}

function placeOf(pid: number): { folder: string; group: string } {
  const readers = registeredThreads();
  for (const reader of readers) reader.release();
  const { start, path } = readers.findLast((reader: { start: { pid: number } }) => reader.start.pid === pid);
  return { folder: start.history, group: dirname(path) };
}

/** Returns what was wrong, and how long before the death the report ends. */
async function trial(
  way: string,
  round: number,
): Promise<{ problems: string[]; lag: number; blocks: number }> {
  const scratch = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
  const [isKept, killsCollector] = [round % 2 === 0, round % 4 < 2];
  const env = {
    TRUTH: join(scratch, 'truth'),
    TMPDIR: scratch,
    LOOPSCOPE_DIR: isKept ? join(scratch, 'history') : '',
  };
  const { child, exited, ask } = await startShop(env, 300, way === 'heap' ? ['--max-old-space-size=64'] : []);
  const pid = child.pid as number;
  const { folder, group } = placeOf(pid);
  await sleep(way === 'random' ? 500 + 2500 * Math.random() : 1500);
  if (way !== 'random') void ask(way === 'hang' ? '/hang' : '/hoard');
  if (way === 'hang') await sleep(1700 + 1000 * Math.random());
  if (way === 'heap') await exited;
  const collectors: number[] = killsCollector ? collectorsOf(pid) : [];
  const diedAt = Date.now();
  child.kill('SIGKILL');
  for (const collector of collectors) process.kill(collector, 'SIGKILL');
  await exited;
  if (isKept && collectors.length > 0) rmSync(group, { recursive: true });

  const out = join(scratch, 'out');
  const report = spawnSync(process.execPath, [CLI, 'report', '--out', out, folder], {
    encoding: 'utf8',
    env: { ...process.env, TMPDIR: scratch },
  });
  if (report.status !== 0 || !readdirSync(out).includes('report.html'))
    return { problems: [report.stderr], lag: 0, blocks: 0 };
  const summary = JSON.parse(readFileSync(join(out, 'summary.json'), 'utf8'));
  const truth = readFileSync(env.TRUTH, 'utf8')
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
  rmSync(group, { recursive: true, force: true });

  const thread = summary.threads.find((each: { pid: number }) => each.pid === pid);
  const zero = Date.parse(summary.startedAt) + thread.origin;
  const stalls: Stall[] = thread.stalls;
  const reported = stalls
    .flatMap(({ blocks }) => blocks)
    .filter(({ caller, unfinished }) => !unfinished && caller?.function === 'exportOrders');
  const happened = truth.filter(({ what }) => what === 'block');
  const isSame = (block: Stall, { start, at }: { start: number; at: number }): boolean =>
    zero + block.start <= start + SAME_INSTANT_MS &&
    zero + block.start + block.duration >= at - SAME_INSTANT_MS &&
    block.context?.route === '/export/:ms';
  const due = happened.filter(({ at }) => at < diedAt - LAST_SECOND_MS);
  const last = summary.history.events.at(-1);
  const lag = diedAt - last.at;
  const stuck = stalls.flatMap(({ blocks }) => blocks).find(({ unfinished }) => unfinished);
  const stuckIn = { hang: 'searchForever /hang', heap: 'hoardOrders /hoard' }[way];
  const found = `${stuck?.caller?.function} ${stuck?.context?.route}`;
  const problems = [
    ...due
      .filter((block) => !reported.some((each) => isSame(each, block)))
      .map(({ at }) => `no block ${diedAt - at} ms before the end`),
    ...reported
      .filter((block) => !happened.some((each) => isSame(block, each)))
      .map(({ start }) => `a block at ${start} ms did not happen`),
    (lag > LAST_SECOND_MS || lag < -SAME_INSTANT_MS) && `it ends ${lag} ms before the death`,
    !['killed', 'lost'].includes(last.type) && `its last event is ${last.type}`,
    way === 'heap' &&
      !/out of heap/.test(summary.verdict.headline) &&
      `its verdict is ${summary.verdict.headline}`,
    stuckIn !== undefined && found !== stuckIn && `it was stuck in ${found}`,
  ].filter((problem) => problem !== false);
  if (problems.length === 0) rmSync(scratch, { recursive: true });
  return { problems: problems.map((problem) => `${scratch}: ${problem}`), lag, blocks: due.length };
}

const rows = [
  ['Killed', 'Times', 'Reports that were true', 'Blocks checked', 'Most that one lacked at the end'],
];
for (const way of WAYS) {
  const results = [];
  const rounds = way === 'random' ? KILLS : 4;
  for (let round = 0; round < rounds; round++) results.push(await trial(way, round));
  for (const problem of results.flatMap(({ problems }) => problems)) console.log(`${way}: ${problem}`);
  const right = results.filter(({ problems }) => problems.length === 0).length;
  const blocks = results.reduce((total, each) => total + each.blocks, 0);
  rows.push([
    way,
    `${rounds}`,
    `${right}`,
    `${blocks}`,
    `${Math.round(Math.max(...results.map(({ lag }) => lag)))} ms`,
  ]);
  if (right < rounds) process.exitCode = 1;
}
printTable(`Histories of a killed shop, Node ${process.versions.node}`, rows);
