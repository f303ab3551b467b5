// A service with everything on. soak.ts starts it under loopscope/register and loads it.
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { Worker } from 'node:worker_threads';
import { loopscope, require } from './tools.ts';

export interface Reading {
  rss: number;
  heap: number;
  threads: number;
  descriptors: number;
  /** The furthest that the monitor's clock has been from `performance.now()`. */
  clockError: number;
  stalls: number;
  workers: number;
  dropped: number;
}

const { spin, doze } = require('../test/support/kit.js');
const { MeterProvider, PeriodicExportingMetricReader } = require('@opentelemetry/sdk-metrics');
const { histogramProducer, opentelemetry } = require('../dist/exporters/opentelemetry.js');

const WORKER = `require(${JSON.stringify(require.resolve('../dist/index.js'))}).monitor().on('stall', String);
  require('node:worker_threads').parentPort.postMessage('ready');
  setInterval(() => { for (const end = Date.now() + 60; Date.now() < end; ); }, 100);`;

const loop = loopscope().monitor({ profile: true, hang: {} });
loop.on('stall', JSON.stringify).on('phase', Object.keys).on('timer', Object.keys);
const guard = require('../dist/pressure.js').pressure(loop, { maxDelay: 500 });
const exporter = { export: (_: unknown, done: (result: object) => void) => done({ code: 0 }) };
const reader = new PeriodicExportingMetricReader({
  exporter,
  exportIntervalMillis: 1000,
  metricProducers: [histogramProducer(loop)],
});
opentelemetry(loop, { meter: new MeterProvider({ readers: [reader] }).getMeter('soak') });

let clockError = 0;
setInterval(() => {
  const before = performance.now();
  const { start, elapsed } = loop.snapshot();
  clockError = Math.max(clockError, before - start - elapsed, start + elapsed - performance.now());
}, 50);

const ROUTES: Record<string, () => unknown> = {
  '/cpu': () => spin(60),
  '/wait': () => doze(60),
  '/json': () => JSON.parse(JSON.stringify(Array.from({ length: 100_000 }, (_, id) => ({ id })))),
};
const server = createServer((request, response) => {
  if (guard.handler(request, response)) return;
  ROUTES[request.url ?? '']?.();
  setTimeout(() => response.end('hello'), 1);
}).listen(0, '127.0.0.1', () => process.send?.((server.address() as AddressInfo).port));

let workers = 0;
let wanted = false;
process.on('disconnect', () => process.exit());
process.on('message', () => {
  wanted = true;
});

// Readings are taken between two workers, so that each finds the same threads.
for (; ; workers++) {
  const worker = new Worker(WORKER, { eval: true });
  await once(worker, 'message');
  await new Promise((resolve) => setTimeout(resolve, 500 + Math.random() * 500));
  await worker.terminate();
  if (!wanted) continue;
  wanted = false;
  await new Promise((resolve) => setTimeout(resolve, 100));
  globalThis.gc?.();
  const { rss, heapUsed } = process.memoryUsage();
  const { stalls, dropped } = loop.snapshot();
  const [threads, descriptors] = ['task', 'fd'].map((name) => readdirSync(`/proc/self/${name}`).length);
  const reading: Reading = {
    rss,
    heap: heapUsed,
    threads,
    descriptors,
    clockError,
    stalls,
    workers,
    dropped,
  };
  process.send?.(reading);
}
