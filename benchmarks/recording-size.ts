// Memory and output of a long `loopscope run --out`: node benchmarks/recording-size.ts [times]
//
// The program turns a setImmediate chain ten million times, or `times` that, and blocks for 60 ms in
// every 100,000th iteration. It reads its own resident memory and the command's (with ps) after each
// quarter of the run. Write time is from the program's last line to the command's exit. Open time is
// from navigation until Chromium has painted the finished page, and needs the packages of
// test/extended and chromium on PATH.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { median, printTable } from './figures.ts';
import { require } from './tools.ts';

const ITERATIONS = 10_000_000 * Number(process.argv[2] ?? 1);
const PROGRAM = `const { execFileSync } = require('child_process');
const megabytes = (pid) => Math.round(execFileSync('ps', ['-o', 'rss=', '-p', pid], { encoding: 'utf8' }) / 1024);
const memory = { program: [], command: [] };
let turns = 0;
function block() { for (const end = Date.now() + 60; Date.now() < end; ); }
(function turn() {
  if (++turns % 100_000 === 0) block();
  if (turns % ${ITERATIONS / 4} === 0) {
    memory.program.push(megabytes(process.pid));
    memory.command.push(megabytes(process.ppid));
  }
  if (turns < ${ITERATIONS}) setImmediate(turn);
  else console.log(JSON.stringify({ memory, endedAt: Date.now() }));
})();`;

async function openTime(file: string): Promise<number> {
  const browser = await require('../test/support/browsers.js').launch('Chromium');
  const times: number[] = [];
  while (times.length < 5) {
    const page = await browser.newPage();
    await page.goto(pathToFileURL(file).href);
    await page.waitForSelector('canvas');
    times.push(
      await page.evaluate(
        'new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))',
      ),
    );
    await page.close();
  }
  await browser.close();
  return median(times);
}

const out = mkdtempSync(join(tmpdir(), 'loopscope-benchmark-'));
const cli = join(import.meta.dirname, '../dist/cli/main.js');
const run = spawnSync(process.execPath, [cli, 'run', '--out', out, '--', process.execPath, '-e', PROGRAM], {
  encoding: 'utf8',
});
const writtenAt = Date.now();
if (run.status !== 0) throw new Error(run.stderr);
const { memory, endedAt } = JSON.parse(run.stdout);

printTable(`A run of ${ITERATIONS.toLocaleString('en-US')} iterations, Node ${process.versions.node}`, [
  ['Measure', 'Result'],
  ['Memory of the program after each quarter', `${memory.program.join(', ')} MB`],
  ['Memory of the command after each quarter', `${memory.command.join(', ')} MB`],
  ...['report.html', 'trace.json', 'summary.json'].map((name) => [
    `Size of ${name}`,
    `${(statSync(join(out, name)).size / 1e6).toFixed(2)} MB`,
  ]),
  ['Time to write them', `${writtenAt - endedAt} ms`],
  ['Time to open the report', `${Math.round(await openTime(join(out, 'report.html')))} ms`],
]);
rmSync(out, { recursive: true });
