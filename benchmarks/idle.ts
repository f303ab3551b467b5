// What each tool costs a server that has nothing to do, after a few calls that used the thread pool.
// It counts all threads, the collector's included, and needs Linux and taskset.
//
//   idle [tools] [seconds]
import { setTimeout as sleep } from 'node:timers/promises';
import { printTable } from './figures.ts';
import { Program, setUpsOf } from './set-ups.ts';

const [tools = 'bare,monitor,listener,register,port,datadog,profiler', seconds = '120'] =
  process.argv.slice(2);
// V8 collects a few times in the first half minute, to give memory back.
const SETTLE_MS = 30_000;
const SERVER = `require('node:http').createServer().listen(0, '127.0.0.1', async () => {
    for (let call = 0; call < 5; call++) await require('node:fs/promises').stat('.');
    await new Promise((resolve) => require('node:crypto').pbkdf2('a', 'b', 5000, 64, 'sha512', resolve));
  });
  process.stdin.resume().on('end', () => process.exit());`;

const programs = [...setUpsOf(tools)].map(([label, setUp]) => ({
  label,
  program: new Program(setUp, ['--eval', SERVER]),
}));
await sleep(SETTLE_MS);
for (const { program } of programs) program.findProcesses();
const before = programs.map(({ program }) => program.usage());
await sleep(Number(seconds) * 1000);
const rows = programs.map(({ label, program }, index) => {
  const { cpu, wakeUps } = program.usage();
  const perSecond = (count: number): number => count / Number(seconds);
  return [
    label,
    perSecond(wakeUps - before[index].wakeUps).toFixed(1),
    (perSecond(cpu - before[index].cpu) / 1e4).toFixed(3),
  ];
});
await Promise.all(programs.map(({ program }) => program.end()));
printTable(`An idle server on Node ${process.version}`, [
  ['Tool', 'Wake-ups a second', '% of a core'],
  ...rows,
]);
