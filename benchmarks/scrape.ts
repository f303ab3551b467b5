// How long one scrape holds the loop. Between scrapes the loop runs timers, immediates and file I/O of
// varied lengths, so the histograms are wide. Real scrapes are too rare for their code to get hot, so
// the first ones are shown apart, and each exporter is timed in several fresh processes.
import { execFileSync } from 'node:child_process';
import { stat } from 'node:fs/promises';
import { setTimeout as sleep, setImmediate as turn } from 'node:timers/promises';
import { printTable, quantile, withError } from './figures.ts';
import { require } from './tools.ts';

const PROCESSES = 3;
const SCRAPES = 30;
const EARLY = 10;
const BETWEEN_SCRAPES = 100;

type Scrape = () => string | Promise<string>;

function loopscope(options: object = {}): { metrics: Scrape } {
  return require('../dist/exporters/prometheus.js').prometheus(
    require('../dist/index.js').monitor(),
    options,
  );
}

function promClient(fill: (registry: object) => void): Scrape {
  const registry = new (require('prom-client').Registry)();
  fill(registry);
  return () => registry.metrics();
}

const EXPORTERS: Record<string, () => Scrape> = {
  loopscope: () => loopscope().metrics,
  'loopscope with lagGauges': () => loopscope({ lagGauges: true, window: 500 }).metrics,
  'loopscope in a prom-client registry': () => promClient((registry) => loopscope({ registry })),
  "prom-client's event loop metrics": () => promClient(require('prom-client/lib/metrics/eventLoopLag')),
  "prom-client's default metrics": () =>
    promClient((register) => require('prom-client').collectDefaultMetrics({ register })),
};

async function work(duration: number): Promise<void> {
  const steps = [() => sleep(1), turn, () => stat('.')];
  for (let step = 0, end = performance.now() + duration; performance.now() < end; step++) {
    await steps[step % steps.length]();
    const length = 0.001 * 5000 ** Math.random();
    for (const start = performance.now(); performance.now() - start < length; );
  }
}

async function timeScrapes(scrape: Scrape): Promise<{ times: number[]; series: number }> {
  const times: number[] = [];
  let text = '';
  while (times.length < SCRAPES) {
    await work(BETWEEN_SCRAPES);
    const start = performance.now();
    text = await scrape();
    // Flattens the string, as sending it would.
    Buffer.byteLength(text);
    times.push((performance.now() - start) * 1000);
  }
  return { times, series: text.match(/^\w/gm)?.length ?? 0 };
}

if (process.argv[2] in EXPORTERS) {
  console.log(JSON.stringify(await timeScrapes(EXPORTERS[process.argv[2]]())));
} else {
  const rows = Object.keys(EXPORTERS).map((name) => {
    const runs: { times: number[]; series: number }[] = Array.from({ length: PROCESSES }, () =>
      JSON.parse(execFileSync(process.execPath, [import.meta.filename, name], { encoding: 'utf8' })),
    );
    const between = (from: number, to: number): number[] =>
      runs.flatMap(({ times }) => times.slice(from, to));
    const later = between(EARLY, SCRAPES);
    return [
      name,
      runs[0].series,
      quantile(between(0, 1), 0.5).toFixed(0),
      withError(between(1, EARLY)),
      withError(later),
      quantile(later, 0.9).toFixed(0),
    ];
  });
  printTable('Time for which a scrape holds the loop (µs)', [
    ['Exporter', 'Series', 'First', `2nd to ${EARLY}th, median`, 'Later, median', 'Later, p90'],
    ...rows,
  ]);
}
