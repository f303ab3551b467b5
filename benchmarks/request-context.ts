// CPU time that following requests adds to each one. Needs wrk on PATH.
// `npm run bench request-context [node ...]` measures other Node binaries.
//
// wrk keeps one server loaded while the server switches the context off and on. The figure is the
// median of the paired differences in CPU time per request, which other processes hardly disturb.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { median, printTable, withError } from './figures.ts';

const SERVER = join(import.meta.dirname, 'request-context-server.cjs');
const PROCESSES = Number(process.env.PROCESSES ?? 3);
const nodes = process.argv.length > 2 ? process.argv.slice(2) : [process.execPath];

const rows = nodes.flatMap((node) =>
  ['express', 'fastify'].map((framework) => {
    const pairs: { off: number; on: number }[] = Array.from({ length: PROCESSES }, () =>
      JSON.parse(execFileSync(node, [SERVER, framework], { encoding: 'utf8' })),
    ).flat();
    return [
      `${execFileSync(node, ['--version'], { encoding: 'utf8' }).trim()} ${framework}`,
      median(pairs.map(({ off }) => off)).toFixed(1),
      withError(
        pairs.map(({ off, on }) => on - off),
        2,
      ),
      withError(
        pairs.map(({ off, on }) => 100 * (1 - off / on)),
        1,
      ),
    ];
  }),
);
printTable('Cost of the request context: medians with 95% intervals', [
  ['Server', 'µs a request', 'Added, µs', 'Throughput lost, %'],
  ...rows,
]);
