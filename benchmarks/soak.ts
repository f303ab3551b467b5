// `npm run soak [minutes]`: loads soak-service.ts, and fails unless it stays flat. Linux only.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { median, printTable } from './figures.ts';
import type { Reading } from './soak-service.ts';
import { require } from './tools.ts';

const MINUTES = Number(process.argv[2] ?? 20);
const READINGS = 20;
const CLIENTS = 8;
const MB = 2 ** 20;
// How far the last quarter's median may lie above the second's. The first is warm-up.
const ALLOWED = { rss: 10 * MB, heap: MB, threads: 0, descriptors: 2 };

const service = fork('soak-service.ts', {
  execArgv: ['--expose-gc', '--require', require.resolve('../dist/register.js')],
  env: { ...process.env, LOOPSCOPE_PORT: '0' },
  stdio: ['ignore', 'inherit', 'pipe', 'ipc'],
});
service.on('exit', (code, signal) => {
  throw new Error(`The service ended early (${signal ?? code})`);
});
const metricsPort = new Promise<number>((resolve) => {
  createInterface(service.stderr as Readable).on('line', (line) => {
    if (!line.startsWith('{"level"')) console.error(line);
    else if (line.includes('"listening"')) resolve(JSON.parse(line).port);
  });
});
const [port] = await once(service, 'message');

let running = true;
let requests = 0;
async function repeat(url: string, pause: number): Promise<void> {
  for (; running; requests++) await fetch(url).then((response) => response.text().then(() => sleep(pause)));
}
const load = Promise.all([
  ...Array.from({ length: CLIENTS }, () => repeat(`http://127.0.0.1:${port}/`, 5)),
  ...['cpu', 'wait', 'json'].map((route) => repeat(`http://127.0.0.1:${port}/${route}`, 1000)),
  repeat(`http://127.0.0.1:${await metricsPort}/metrics`, 500),
]);

const readings: Reading[] = [];
const rows = [['Minute', 'RSS, MB', 'Heap, MB', 'Threads', 'Descriptors', 'Requests', 'Stalls', 'Workers']];
const start = performance.now();
while (readings.length < READINGS) {
  const minute = ((readings.length + 1) * MINUTES) / READINGS;
  await sleep(Math.max(0, start + minute * 60_000 - performance.now()));
  service.send('read');
  const [reading]: Reading[] = await once(service, 'message');
  const { rss, heap, threads, descriptors, stalls, workers } = reading;
  readings.push(reading);
  const sizes = [minute, rss / MB, heap / MB].map((each) => each.toFixed(1));
  rows.push([...sizes, ...[threads, descriptors, requests, stalls, workers].map(String)]);
}
running = false;
await load;
service.removeAllListeners('exit').disconnect();

printTable(`Soak of ${MINUTES} minutes`, rows);
const { clockError, dropped } = readings[READINGS - 1];
console.log(
  `\nThe clock was at most ${(clockError * 1000).toFixed(1)} µs off. ${dropped} events were dropped.`,
);

const quarter = (index: number, name: keyof Reading): number =>
  median(readings.slice((index * READINGS) / 4, ((index + 1) * READINGS) / 4).map((each) => each[name]));
const failures = (Object.keys(ALLOWED) as (keyof typeof ALLOWED)[])
  .filter((name) => quarter(3, name) - quarter(1, name) > ALLOWED[name])
  .map((name) => `${name} grew from ${quarter(1, name)} to ${quarter(3, name)}`);
if (clockError >= 1) failures.push('the clock drifted');
console.log(failures.length > 0 ? `Failed: ${failures.join('; ')}.` : 'Everything stayed flat.');
process.exitCode = failures.length > 0 ? 1 : 0;
