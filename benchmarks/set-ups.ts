// How people ship each tool: as a preload of a process of its own.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { require } from './tools.ts';

const { folderWith } = require('../test/support/child.js');
const { collectorsOf } = require('../test/support/processes.js');

export interface SetUp {
  code: string;
  env?: NodeJS.ProcessEnv;
}

const load = (name: string): string => `require(${JSON.stringify(require.resolve(name))})`;
const DATADOG = `${load('@datadog/native-metrics')}.start('loop')`;

function loopscopeIn(root: string, prefix: string): Record<string, SetUp> {
  const [index, register] = ['index', 'register'].map((name) => load(resolve(root, `dist/${name}.js`)));
  return {
    [`${prefix}monitor`]: { code: `${index}.monitor()` },
    [`${prefix}listener`]: { code: `${index}.monitor().on('stall', () => {})` },
    [`${prefix}register`]: { code: register },
    [`${prefix}port`]: { code: register, env: { LOOPSCOPE_PORT: '0' } },
  };
}

/**
 * `list` has names with commas between them. `port+LOOPSCOPE_TIMERS=off` adds a variable, and
 * `other-port` takes loopscope from the built checkout that BENCH_OTHER names.
 */
export function setUpsOf(list: string): Map<string, SetUp> {
  const known: Record<string, SetUp> = {
    bare: { code: '' },
    control: { code: '' },
    ...loopscopeIn(join(import.meta.dirname, '..'), ''),
    ...(process.env.BENCH_OTHER && loopscopeIn(process.env.BENCH_OTHER, 'other-')),
    datadog: { code: DATADOG },
    // At the rate that Datadog's tracer uses.
    profiler: { code: `${DATADOG}; ${load('@datadog/pprof')}.time.start({ intervalMicros: 10_101 })` },
  };
  return new Map(
    list.split(',').map((label) => {
      const [name, ...variables] = label.split('+');
      if (!known[name]) throw new Error(`${name} is not one of ${Object.keys(known).join(', ')}`);
      const env = { ...known[name].env, ...Object.fromEntries(variables.map((each) => each.split('='))) };
      return [label, { ...known[name], env }];
    }),
  );
}

/** A program under a set-up, with all its threads and its collector on the first core. */
export class Program {
  readonly child: ChildProcess;
  readonly #pids = new Set<number>();
  readonly #readings = new Map<string, string>();

  constructor({ code, env }: SetUp, args: string[]) {
    const preload = join(folderWith({ 'preload.cjs': code }), 'preload.cjs');
    this.child = spawn('taskset', ['--cpu-list', '0', process.execPath, '--require', preload, ...args], {
      env: { ...process.env, NODE_ENV: 'production', ...env },
      stdio: ['pipe', 'pipe', 'ignore'],
    });
  }

  /** Looks for the collector, which counts from now on. */
  findProcesses(): void {
    for (const pid of [this.child.pid, ...collectorsOf(this.child.pid)]) this.#pids.add(pid);
  }

  /** Of all threads: µs on a CPU, how much of that was the loop's thread, and how often one was given a CPU. */
  usage(): { cpu: number; loopCpu: number; wakeUps: number } {
    for (const pid of this.#pids) {
      try {
        for (const thread of readdirSync(`/proc/${pid}/task`))
          this.#readings.set(thread, readFileSync(`/proc/${pid}/task/${thread}/schedstat`, 'utf8'));
      } catch {
        // A collector without a port ends when it has no work. Its last readings stand.
      }
    }
    const usage = { cpu: 0, loopCpu: 0, wakeUps: 0 };
    for (const [thread, reading] of this.#readings) {
      const [ns, , slices] = reading.split(' ');
      usage.cpu += Number(ns) / 1000;
      if (Number(thread) === this.child.pid) usage.loopCpu = Number(ns) / 1000;
      usage.wakeUps += Number(slices);
    }
    return usage;
  }

  /** The program must exit when its stdin ends. */
  async end(): Promise<void> {
    this.child.stdin?.end();
    await once(this.child, 'exit');
  }
}
