// What loopscope adds to a start, in fresh processes that take turns. Each package is found by its
// name, as a user's is. `start-up time`, `loading` or `memory` runs one part.
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { median, printTable, withError } from './figures.ts';
import { require } from './tools.ts';

const { folderWith } = require('../test/support/child.js');

const EMPTY_PACKAGE = {
  'node_modules/empty/package.json': '{ "exports": "./index.js" }',
  'node_modules/empty/index.js': '',
};
const NOW = 'Number(process.hrtime.bigint()) / 1e6';
const WATCH = "require('loopscope').monitor().on('stall', () => {})";
const load = (name: string): string => `require(${JSON.stringify(require.resolve(name))})`;
const LARGE = ['fastify', 'lodash', 'react-dom/server', 'zod', 'handlebars', 'ajv'].map(load).join();

/** Each prints one number. After an abrupt end, the next start would have a collector report it. */
const timed = (code: string, before = ''): string =>
  `${before}; const start = ${NOW}; ${code}; require('node:fs').writeSync(1, String(${NOW} - start)); process.exit(0);`;
const STALL = 'setTimeout(() => { for (const end = Date.now() + 100; Date.now() < end; ); }, 100)';
const COLLECTOR = `require(${JSON.stringify(require.resolve('../test/support/processes.js'))}).collectorsOf(process.pid)[0]`;
/** One field of a process's status in /proc, in MB. */
const memory = (before: string, field: string, pid = 'process.pid'): string => `${before};
  setTimeout(() => {
    const status = require('node:fs').readFileSync('/proc/' + ${pid} + '/status', 'utf8');
    require('node:fs').writeSync(1, String(/${field}:\\s*(\\d+)/.exec(status)[1] / 1024));
  }, 700);`;

function inTurns(rounds: number, programs: string[], env: NodeJS.ProcessEnv = {}): number[][] {
  const cwd = folderWith({
    ...EMPTY_PACKAGE,
    ...Object.fromEntries(programs.map((program, index) => [`${index}.cjs`, program])),
  });
  symlinkSync(join(import.meta.dirname, 'node_modules/@datadog'), join(cwd, 'node_modules/@datadog'));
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

const HEAP =
  'globalThis.kept = []; while (process.memoryUsage().heapUsed < 2 ** 30) kept.push(Array.from({ length: 1e5 }, (_, id) => ({ id })))';
const REGISTER = "require('loopscope/register')";
const STARTS = {
  'An empty package': "require('empty')",
  "Datadog's addon": "require('@datadog/native-metrics').start('loop')",
  'require and monitor()': "require('loopscope').monitor()",
  'with a stall listener': WATCH,
  'loopscope/register': REGISTER,
};
/** It leaves time for other threads to do what the start gave them. */
const cpuOf = (code: string): string => `${code}; setTimeout(() => {
    const { user, system } = process.cpuUsage();
    require('node:fs').writeSync(1, String((user + system) / 1000));
  }, 60);`;

/** The code that follows requests is compiled when the first server listens. */
const LISTEN = "require('node:http').createServer().listen(0, '127.0.0.1')";

function time(): string[][] {
  const times = inTurns(31, [
    ...Object.values(STARTS).map((code) => timed(code)),
    timed(LISTEN),
    timed(`${REGISTER}; ${LISTEN}`),
  ]);
  const [bareServer, server] = times.slice(-2);
  const [bare, registered] = inTurns(21, ['', REGISTER].map(cpuOf));
  return [
    ...Object.keys(STARTS).map((name, index) => [name, `${withError(times[index], 1)} ms`]),
    [
      'in a program that starts a server',
      `${withError(
        server.map((time, index) => time - bareServer[index]),
        1,
      )} ms`,
    ],
    [
      'its CPU time in all threads',
      `${withError(
        registered.map((cpu, index) => cpu - bare[index]),
        1,
      )} ms`,
    ],
  ];
}

function loading(): string[][] {
  const [cold, sampled] = inTurns(41, [timed(LARGE, "require('loopscope')"), timed(LARGE, WATCH)]);
  const added = sampled.map((time, index) => 100 * (time / cold[index] - 1));
  return [
    [`Sampling adds to ${median(cold).toFixed(0)} ms of loading packages`, `${withError(added, 1)}%`],
    [
      'A start with a stall listener and a 1 GB heap',
      `${median(inTurns(3, [timed(WATCH, HEAP)])[0]).toFixed(1)} ms`,
    ],
  ];
}

/** For each, its resident MB, and the part of it that no other process shares. */
function memoryOf(programs: string[], env: NodeJS.ProcessEnv = {}, pid?: string): number[][] {
  const [resident, own] = ['VmRSS', 'RssAnon'].map((field) =>
    inTurns(
      3,
      programs.map((program) => memory(program, field, pid)),
      env,
    ).map(median),
  );
  return programs.map((_, index) => [resident[index], own[index]]);
}

const inMegabytes = ([resident, own]: number[]): string =>
  `${resident.toFixed(1)} MB (${own.toFixed(1)} private)`;

function memoryAdded(preload: string, app: string, env?: NodeJS.ProcessEnv): string {
  const [bare, loaded] = memoryOf([app, `${preload}; ${app}`], env);
  return inMegabytes(loaded.map((figure, index) => figure - bare[index]));
}

function memories(): string[][] {
  const server = `${load('fastify')}().listen({ host: '127.0.0.1', port: 0 }); setTimeout(process.exit, 800)`;
  const withPort = { LOOPSCOPE_PORT: '0' };
  return [
    ['Memory that an empty package adds to an empty script', memoryAdded(STARTS['An empty package'], '')],
    ['that register adds to it', memoryAdded(REGISTER, '')],
    ['to a Fastify server', memoryAdded(REGISTER, server)],
    ['to that server with a port, after a stall', memoryAdded(REGISTER, `${server}; ${STALL}`, withPort)],
    [
      "The collector's process, one for an application",
      inMegabytes(memoryOf([`${REGISTER}; ${STALL}`], withPort, COLLECTOR)[0]),
    ],
  ];
}

const PARTS = { time, loading, memory: memories };
const parts = Object.entries(PARTS).filter(([name]) => name === (process.argv[2] ?? name));
printTable(`Start-up on Node ${process.version}: medians with 95% intervals`, [
  ['Measure', 'Result'],
  ...parts.flatMap(([, part]) => part()),
]);
