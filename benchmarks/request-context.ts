// Time that following requests adds to each one. Needs wrk on PATH.
// `npm run bench request-context [node ...]` measures other Node binaries.
//
// The added time is the lower quartile of short batches of requests over streams in memory, which a
// busy machine hardly moves. It is set against the CPU time of a request under wrk. Each side has
// processes of its own: switching in one would measure the optimised code that V8 throws away.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { median, printTable } from './figures.ts';

const SERVER = join(import.meta.dirname, 'request-context-server.cjs');
const PROCESSES = Number(process.env.PROCESSES ?? 5);

const rows = [['Server', 'A request, µs', 'Added, µs', 'Throughput lost', 'To a bare AsyncLocalStorage']];
for (const node of process.argv.length > 2 ? process.argv.slice(2) : [process.execPath]) {
  const output = (...args: string[]): string => execFileSync(node, args, { encoding: 'utf8' }).trim();
  for (const framework of ['express', 'fastify']) {
    const run = (...args: string[]): { memory: number; sockets: number } =>
      JSON.parse(output(SERVER, framework, ...args));
    const rounds = Array.from({ length: PROCESSES }, () => [run('off', 'wrk'), run('on'), run('storage')]);
    const [off, on, storage] = [0, 1, 2].map((side) => median(rounds.map((round) => round[side].memory)));
    const whole = median(rounds.map(([{ sockets }]) => sockets));
    const lost = (time: number): string => `${((100 * (time - off)) / (whole + time - off)).toFixed(1)}%`;
    rows.push([
      `${output('--version')} ${framework}`,
      whole.toFixed(1),
      (on - off).toFixed(2),
      lost(on),
      lost(storage),
    ]);
  }
}
printTable('The cost of the request context: medians', rows);
