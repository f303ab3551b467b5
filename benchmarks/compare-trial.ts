// How often `loopscope compare` is wrong: npm run bench compare-trial [runs] [requests]
//
// GraphQL Yoga and Next.js are each recorded `runs` times as they are, and as often with one route made
// 1.5 times slower. In every other run, another process hogs a core. Every ordered pair of unchanged runs
// should pass the gate, and every unchanged run against a slower one should fail it and name the route.
// The runs of a trial differ in length, since each gets from 75% to 125% of `requests`.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { median, printTable } from './figures.ts';

const RUNS = Number(process.argv[2] ?? 12);
const REQUESTS = Number(process.argv[3] ?? 2000);
const CONNECTIONS = 8;
const CLI = join(import.meta.dirname, '../dist/cli/main.js');
const inApps = {
  cwd: join(import.meta.dirname, 'compare-apps'),
  env: { ...process.env, NODE_ENV: 'production', NEXT_TELEMETRY_DISABLED: '1' },
};
/** It ends by itself, should the trial be killed. */
const HOG = 'for (const end = Date.now() + 120_000; Date.now() < end; );';
const QUERY = encodeURIComponent('{ orders { id total lines { name price } } }');
/** The first path is the one that is made slower. */
const APPS: Record<string, string[]> = {
  'yoga.js': [`/graphql?query=${QUERY}`],
  'next.js': ['/orders', '/api/stock'],
};

const folder = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
const routeOf = (app: string): string => `GET ${APPS[app][0].split('?')[0]}`;

/** Next.js prints lines of its own first. */
async function portOf(input: Readable): Promise<number> {
  for await (const line of createInterface({ input })) if (/^\d+$/.test(line)) return Number(line);
  throw new Error('the server ended before it listened');
}

/** Resolves to the folder, and to the time of one request to the first path. */
async function record(app: string, run: number, extraMs: number): Promise<{ out: string; cost: number }> {
  const out = join(folder, `${app}-${extraMs > 0 ? 'slower' : 'same'}-${run}`);
  const hog = run % 2 === 1 ? spawn(process.execPath, ['-e', HOG]) : undefined;
  const server = spawn(process.execPath, [CLI, 'run', '--out', out, app], {
    ...inApps,
    env: { ...inApps.env, EXTRA_MS: String(extraMs) },
    stdio: ['pipe', 'pipe', 'ignore'],
  });
  const ended = once(server, 'exit');
  let left = REQUESTS * (0.75 + Math.random() / 2);
  let toFirst = 0;
  try {
    const port = await portOf(server.stdout);
    const client = async (): Promise<void> => {
      while (left-- > 0) {
        const path = Math.floor(Math.random() * APPS[app].length);
        toFirst += Number(path === 0);
        const response = await fetch(`http://127.0.0.1:${port}${APPS[app][path]}`);
        if (!response.ok) throw new Error(`${app} answered ${response.status}`);
        await response.arrayBuffer();
      }
    };
    await Promise.all(Array.from({ length: CONNECTIONS }, client));
  } finally {
    hog?.kill();
    server.stdin.end();
    await ended;
  }
  const { threads } = JSON.parse(readFileSync(join(out, 'summary.json'), 'utf8'));
  const { time } = threads[0].routes.find(({ route }: { route: string }) => route === routeOf(app));
  return { out, cost: time / toFirst };
}

function problems(before: string, after: string): string[] {
  const { stdout } = spawnSync(process.execPath, [CLI, 'compare', '--json', before, after]);
  return JSON.parse(String(stdout)).regressions.map(({ problem }: { problem: string }) => problem);
}

async function trial(app: string): Promise<string[]> {
  const [same, slower] = [[], []] as Awaited<ReturnType<typeof record>>[][];
  for (let run = 0; run < RUNS; run++) same.push(await record(app, run, 0));
  const cost = median(same.map((run) => run.cost));
  for (let run = 0; run < RUNS; run++) slower.push(await record(app, run, cost / 2));

  const against = (later: typeof same): string[][] =>
    same.flatMap((before) =>
      later.flatMap((after) => (before === after ? [] : [problems(before.out, after.out)])),
    );
  const [unchanged, changed] = [against(same), against(slower)];
  const alarms = unchanged.filter((found) => found.length > 0);
  const hits = changed.filter((found) => found.some((problem) => problem.startsWith(routeOf(app))));
  for (const alarm of alarms) console.log(`False alarm in ${app}: ${alarm.join('; ')}`);
  const ratio = median(slower.map((run) => run.cost)) / cost;
  return [
    app,
    `${alarms.length} of ${unchanged.length}`,
    ratio.toFixed(2),
    `${hits.length} of ${changed.length}`,
  ];
}

try {
  execFileSync('npm', ['install', '--ignore-scripts', '--loglevel=error'], inApps);
  execFileSync(process.execPath, ['node_modules/next/dist/bin/next', 'build', 'next'], inApps);
  const rows = [['App', 'False alarms', 'Slower by', 'Found']];
  for (const app of Object.keys(APPS)) rows.push(await trial(app));
  printTable(`loopscope compare, ${RUNS} runs of each kind`, rows);
} finally {
  rmSync(folder, { recursive: true });
}
