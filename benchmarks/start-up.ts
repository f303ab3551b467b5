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
const STALL = 'setTimeout(() => { for (const end = Date.now() + 100; Date.now() < end; ); }, 100)';
const COLLECTOR = `require(${JSON.stringify(require.resolve('../test/support/processes.js'))}).collectorsOf(process.pid)[0]`;
/** One field of a process's status in /proc, in MB. */
const memory = (before: string, field: string, pid = 'process.pid'): string => `${before};
  setTimeout(() => {
    const status = require('node:fs').readFileSync('/proc/' + ${pid} + '/status', 'utf8');
    require('node:fs').writeSync(1, String(/${field}:\\s*(\\d+)/.exec(status)[1] / 1024));
  }, 700);`;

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

/** Resident memory, and the part of it that no other process shares. */
function memoryAdded(app: string, env: NodeJS.ProcessEnv = {}): string {
  const [resident, own] = ['VmRSS', 'RssAnon'].map((field) => {
    const programs = [app, `require('loopscope/register'); ${app}`].map((each) => memory(each, field));
    const [bare, registered] = inTurns(5, programs, env).map(median);
    return (registered - bare).toFixed(1);
  });
  return `${resident} MB (${own} private)`;
}

const SERVER = `${load('fastify')}().listen({ host: '127.0.0.1', port: 0 }); setTimeout(process.exit, 800)`;
const WITH_PORT = { LOOPSCOPE_PORT: '0' };
const [collector, collectorsOwn] = inTurns(
  5,
  ['VmRSS', 'RssAnon'].map((field) => memory(`require('loopscope/register'); ${STALL}`, field, COLLECTOR)),
  WITH_PORT,
).map((figures) => median(figures).toFixed(1));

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
  ['Memory that register adds to an empty script', memoryAdded('')],
  ['to a Fastify server', memoryAdded(SERVER)],
  ['to that server with a port, after a stall', memoryAdded(`${SERVER}; ${STALL}`, WITH_PORT)],
  ["The collector's process, one for an application", `${collector} MB (${collectorsOwn} private)`],
]);
