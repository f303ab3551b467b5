// What loopscope adds to a start, in fresh processes that take turns. The package is found by its
// name, as a user's is.
import { execFileSync } from 'node:child_process';
import { median, printTable, withError } from './figures.ts';
import { require } from './tools.ts';

const { folderWith } = require('../test/support/child.js');

const NOW = 'Number(process.hrtime.bigint()) / 1e6';
const WATCH = "require('loopscope').monitor().on('stall', () => {})";
const load = (name: string): string => `require(${JSON.stringify(require.resolve(name))})`;
const LARGE = ['fastify', 'lodash', 'react-dom/server', 'zod', 'handlebars', 'ajv'].map(load).join();

/** Each prints one number. */
const timed = (code: string, before = ''): string =>
  `${before}; const start = ${NOW}; ${code}; require('node:fs').writeSync(1, String(${NOW} - start)); process.reallyExit(0);`;
const memoryAfterStall = (before: string): string => `${before};
  setTimeout(() => { for (const end = Date.now() + 100; Date.now() < end; ); }, 100);
  setTimeout(() => require('node:fs').writeSync(1, String(process.memoryUsage.rss() / 2 ** 20)), 1500);`;

function inTurns(rounds: number, programs: string[], env: NodeJS.ProcessEnv = {}): number[][] {
  const cwd = folderWith(Object.fromEntries(programs.map((program, index) => [`${index}.cjs`, program])));
  const figures: number[][] = programs.map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [index, list] of figures.entries()) {
      const options = { cwd, env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'ignore'] };
      list.push(
        Number(
          execFileSync(process.execPath, ['--max-old-space-size=4096', `${index}.cjs`], options as object),
        ),
      );
    }
  }
  return figures;
}

const [ours, watching, register, datadog] = inTurns(41, [
  timed("require('loopscope').monitor()"),
  timed(WATCH),
  timed("require('loopscope/register')"),
  timed(`${load('@datadog/native-metrics')}.start('loop')`),
]);
const [cold, sampled] = inTurns(61, [timed(LARGE, "require('loopscope')"), timed(LARGE, WATCH)]);
const HEAP =
  'globalThis.kept = []; while (process.memoryUsage().heapUsed < 2 ** 30) kept.push(Array.from({ length: 1e5 }, (_, id) => ({ id })))';
const [large] = inTurns(3, [timed(WATCH, HEAP)]);
const [bare, served] = inTurns(5, ['', "require('loopscope/register')"].map(memoryAfterStall), {
  LOOPSCOPE_PORT: '0',
});

printTable('Start-up: medians with 95% intervals', [
  ['Measure', 'Result'],
  ['require and monitor()', `${withError(ours, 1)} ms`],
  ['with a stall listener', `${withError(watching, 1)} ms`],
  ['the same in a process with a 1 GB heap', `${median(large).toFixed(1)} ms`],
  ['loopscope/register', `${withError(register, 1)} ms`],
  ["Datadog's addon", `${withError(datadog, 1)} ms`],
  [
    `Sampling adds to ${median(cold).toFixed(0)} ms of loading packages`,
    `${withError(
      sampled.map((time, index) => 100 * (time / cold[index] - 1)),
      1,
    )}%`,
  ],
  [
    'Resident memory of register with a port, after a stall',
    `${(median(served) - median(bare)).toFixed(1)} MB`,
  ],
]);
