// Whether `loopscope run` charges busy time to the right code: npm run bench account [seconds] [workloads...]
//
// Each of the workloads in mixed/ runs three parts on real libraries, and times them itself. The rows of its
// report should add up to the busy time, leave under 5% unknown, and give each part that has over a tenth of
// that time within 10% of its own clock. The verdict should name a part only if that part blocked the most,
// and a wait for a CPU only if the parts had one, and none would have blocked without it.
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Summary } from '../build-lib/model/summary.js';
import { median, printTable } from './figures.ts';

type Truth = Record<string, { time: number; blocked: number; waited: number; longestOwn: number }>;

const [seconds = '8', ...chosen] = process.argv.slice(2);
const CLI = join(import.meta.dirname, '../dist/cli/main.js');
const THRESHOLD = 50;
/** Two parts whose blocked times are this close may be named either way. */
const TIE = 0.9;
const cwd = join(import.meta.dirname, 'mixed');
const workloads: { arrival: string; mix: object }[] = createRequire(import.meta.url)('./mixed/workloads.js');
const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Milliseconds that a hypervisor has taken from all cores. No thread's clock shows them, so they are unknown time. */
const stolenTime = (): number => 10 * Number(readFileSync('/proc/stat', 'latin1').split(/\s+/)[8]);

function isVerdictTrue({ verdict }: Summary, truth: Truth): boolean {
  const mostBlocked = Math.max(...Object.values(truth).map(({ blocked }) => blocked));
  const named = Object.keys(truth).find((name) => verdict.headline.includes(name));
  if (named) return truth[named].blocked >= Math.max(THRESHOLD, TIE * mostBlocked);
  if (verdict.headline.startsWith('Waiting for a CPU')) {
    const parts = Object.values(truth);
    return (
      parts.some(({ waited }) => waited >= THRESHOLD) &&
      parts.every(({ longestOwn }) => longestOwn < THRESHOLD)
    );
  }
  // Jobs that come together can overload the loop for longer than any part blocks it.
  return verdict.status === 'overloaded' || (verdict.status !== 'blocked' && mostBlocked === 0);
}

function measure(index: number) {
  const out = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
  const args = [CLI, 'run', '--out', out, 'app.js', String(index), String(1000 * Number(seconds))];
  const env = { ...process.env, NODE_ENV: 'production' };
  const stolenBefore = stolenTime();
  const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8' });
  if (status !== 0) throw new Error(stderr);
  if (chosen.length > 0) console.log(stderr, stdout);
  const truth: Truth = JSON.parse(stdout);
  const summary: Summary = JSON.parse(readFileSync(join(out, 'summary.json'), 'utf8'));
  rmSync(out, { recursive: true });

  const [{ topFunctions: rows, snapshot }] = summary.threads;
  const { busyTime } = snapshot;
  const errors = Object.entries(truth)
    .filter(([, { time }]) => time > busyTime / 10)
    .map(([name, { time }]) => (rows.find(({ caller }) => caller?.function === name)?.total ?? 0) / time - 1);
  return {
    gap: rows.reduce((sum, { time }) => sum + time, 0) / busyTime - 1,
    unknown: (rows.find(({ name }) => name === '(unknown)')?.time ?? 0) / busyTime,
    stolen: (stolenTime() - stolenBefore) / summary.duration / availableParallelism(),
    errors,
    status: summary.verdict.status,
    isTrue: isVerdictTrue(summary, truth),
  };
}

execFileSync('npm', ['install', '--ignore-scripts', '--no-package-lock', '--loglevel=error'], { cwd });
const indexes = chosen.length > 0 ? chosen.map(Number) : [...workloads.keys()];
const results = indexes.map(measure);
printTable('Each workload', [
  ['Workload', 'Rows less busy time', 'Unknown', 'Stolen', 'Parts, off their own clocks by', 'Verdict'],
  ...results.map(({ gap, unknown, stolen, errors, status, isTrue }, at) => [
    `${indexes[at]} ${workloads[indexes[at]].arrival}: ${Object.keys(workloads[indexes[at]].mix).join(', ')}`,
    percent(gap),
    percent(unknown),
    percent(stolen),
    errors.map(percent).join(' '),
    isTrue ? status : `${status} (false)`,
  ]),
]);
const sizes = results.flatMap(({ errors }) => errors.map(Math.abs));
const count = (holds: (result: (typeof results)[number]) => boolean): string =>
  `${results.filter(holds).length} of ${results.length}`;
printTable('In all', [
  ['Rows add up', 'Unknown under 5%', 'Parts within 10%', 'Median error', 'Largest error', 'True verdicts'],
  [
    count(({ gap }) => Math.abs(gap) < 0.001),
    count(({ unknown }) => unknown < 0.05),
    `${sizes.filter((size) => size <= 0.1).length} of ${sizes.length}`,
    percent(median(sizes)),
    percent(Math.max(...sizes)),
    count(({ isTrue }) => isTrue),
  ],
]);
