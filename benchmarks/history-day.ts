// What a day's history takes to keep and to open: node benchmarks/history-day.ts [processes]
//
// Twelve seconds of a Fastify shop under load, with a block every three, are repeated for a day, for each
// process. Upkeep is the collector's own. So that this takes minutes, all but the last quarter of an hour is
// written with only the last counters of each repetition, a tenth of the samples, one part in five minutes and
// upkeep once an hour.
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable } from './figures.ts';
import { CLI, startShop } from './history-load.ts';
import { require } from './tools.ts';

const { addPart, cycleOf, Repeater } = require('../test/support/long-history.js');

const PROCESSES = Number(process.argv[2] ?? 1);
const [MINUTE, DAY] = [60_000, 86_400_000];
const scratch = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
const [real, day] = ['real', 'day'].map((name) => join(scratch, name));
const megabytesIn = (folder: string, kind: string): number =>
  readdirSync(folder).reduce(
    (total, name) => total + (name.includes(kind) ? statSync(join(folder, name)).size : 0),
    0,
  ) / 1e6;

const { child, exited } = await startShop({ TRUTH: join(scratch, 'truth'), LOOPSCOPE_DIR: real }, 3000);
await sleep(14_000);
child.kill('SIGKILL');
await exited;
const cycle = await cycleOf(join(real, readdirSync(real)[0]));

let isSparse = true;
function sparse(entry: { type: string; samples: { weight: number }[] }, isLast: boolean): object | undefined {
  if (!isSparse || isLast) return entry;
  if (entry.type !== 'profile') return entry.type === 'counters' ? undefined : entry;
  return Math.random() < 0.1
    ? { ...entry, samples: entry.samples.map((each) => ({ ...each, weight: 10 * each.weight })) }
    : undefined;
}

mkdirSync(day);
const end = Date.now();
const processes = Array.from(
  { length: PROCESSES },
  (_, index) => new Repeater(cycle, index + 1, end - DAY, sparse),
);
let largest = 0;
for (let part = 0; processes[0].now < end - MINUTE; part++) {
  isSparse = processes[0].now < end - 15 * MINUTE;
  await addPart(day, processes, Math.floor((isSparse ? 5 * MINUTE : MINUTE) / cycle.length), {
    upkeep: !isSparse || part % 12 === 0,
  });
  largest = Math.max(largest, megabytesIn(day, '.gz'));
}

function open(...flags: string[]): string {
  const peak = `process.on('exit', () => console.log(process.resourceUsage().maxRSS))`;
  const args = [
    '--import',
    `data:text/javascript,${peak}`,
    CLI,
    'report',
    '--out',
    join(scratch, 'out'),
    ...flags,
    day,
  ];
  const started = performance.now();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
  return `${((performance.now() - started) / 1000).toFixed(1)} s, ${Math.round(Number(stdout) / 1024)} MB`;
}

printTable(
  `A day of ${PROCESSES} busy processes with ${processes[0].stalls} stalls each, Node ${process.versions.node}`,
  [
    ['Measure', 'Result'],
    ['Full detail, for a process and an hour', `${((megabytesIn(real, '.gz') * 3600) / 14).toFixed(0)} MB`],
    ['The files of the hours', `${megabytesIn(day, '.hour.').toFixed(1)} MB`],
    ['The most in the folder', `${largest.toFixed(1)} MB`],
    ['To open the day', open()],
    ['To open the last ten minutes', open('--since', '10m')],
    ['To open ten minutes of 20 hours ago', open('--at', '20h')],
  ],
);
if (process.env.KEEP) console.log(day);
else rmSync(scratch, { recursive: true });
