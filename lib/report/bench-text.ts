// A benchmark for a terminal, within 80 columns.

import {
  BATCH,
  type Bench,
  type CaseResult,
  CPU_LOAD_SLICE,
  type Estimate,
  IO_LOAD_CONNECTIONS,
  isSteady,
  type Load,
  marginOf,
  WIDEST_MARGIN,
} from '../model/bench.js';
import { formatCount, printable } from '../model/format.js';
import { formatAmount, formatFine, formatPercent, RACE_PLACES } from './bench-figures.js';
import { findings } from './bench-findings.js';
import type { Paint } from './paint.js';

const LOAD_NAMES: Record<Load, string> = {
  none: 'an idle loop',
  cpu: `${CPU_LOAD_SLICE} ms of computing in every iteration`,
  io: `${IO_LOAD_CONNECTIONS} loopback connections echoing`,
};

function wrap(text: string): string[] {
  return text.match(/\S.{0,77}(?=\s|$)|\S+/g) ?? [];
}

/** The first row is the header. The first column is set left, and the others right. */
function table(rows: string[][], note: string, paint: Paint): string[] {
  const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
  const [header, ...body] = rows.map((row) =>
    row
      .map((cell, column) => (column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column])))
      .join('  '),
  );
  return [paint('bold', header), ...body, ...wrap(note).map((line) => paint('dim', line)), ''];
}

function withMargin(estimate: Estimate, format: (value: number) => string): string {
  if (!isSteady(estimate)) return 'too noisy';
  return `${format(estimate.value)} ${`±${formatPercent(marginOf(estimate))}`.padStart(4)}`;
}

function latencyRow({ name, floor, latency, lateness }: CaseResult): string[] {
  const { p50, p99, max } = lateness ?? latency;
  return [name, floor > 0 ? `${floor} ms +` : '', ...[p50, p99, max].map(formatFine)];
}

function throughputRow({ name, chained, batched, cpuPerOp }: CaseResult): string[] {
  return [
    name,
    withMargin(chained, formatAmount),
    withMargin(batched, formatAmount),
    withMargin(cpuPerOp, formatFine),
  ];
}

function behaviourRow({ name, phase, iterationsPerOp, opsBeforeIo }: CaseResult): string[] {
  const io =
    opsBeforeIo === null ? 'no' : opsBeforeIo <= 1 ? 'yes' : `after ${formatCount(opsBeforeIo, 'op')}`;
  return [name, phase, formatAmount(iterationsPerOp), io];
}

function describeCases({ cases, clockCost, repeats, load }: Bench, paint: Paint): string[] {
  if (clockCost === null) return [];
  const allSteady = cases.every(({ chained, batched, cpuPerOp }) =>
    [chained, batched, cpuPerOp].every(isSteady),
  );
  const noise = allSteady
    ? ''
    : ` Past ±${formatPercent(WIDEST_MARGIN)}, a figure is too noisy to tell: try a quieter machine, or more --repeats.`;
  return [
    ...table(
      [['From scheduling to running', 'floor', 'p50', 'p99', 'max'], ...cases.map(latencyRow)],
      `A timer's figures are its lateness, on top of the floor. The clock's own ${formatFine(clockCost)} is taken off.`,
      paint,
    ),
    ...table(
      [['Throughput', 'chained ops/s', 'batched ops/s', 'CPU per op'], ...cases.map(throughputRow)],
      `Mean and 95% confidence interval of ${repeats} processes. A batch is ${formatCount(BATCH, 'op')}. CPU is for the chain${load === 'none' ? '' : ', and includes the load'}.${noise}`,
      paint,
    ),
    ...table(
      [['In the loop', 'phase', 'iterations per op', 'I/O gets a turn'], ...cases.map(behaviourRow)],
      cases.some(({ phase }) => phase === 'current')
        ? '"current" is the phase of the callback that scheduled it.'
        : '',
      paint,
    ),
  ];
}

function describeRaces({ races }: Bench, paint: Paint): string[] {
  if (races.length === 0) return [];
  const rows = races.map(({ from, trials, immediateFirst: { value, low, high } }) => [
    `from ${RACE_PLACES[from]}`,
    formatPercent(value),
    `${Math.floor(low * 100)}–${Math.ceil(high * 100)}%`,
    String(trials),
  ]);
  return table(
    [['setImmediate or setTimeout(0)', 'immediate first', '95% interval', 'trials'], ...rows],
    'Each trial from the main script is a fresh process.',
    paint,
  );
}

export function describeBench(bench: Bench, paint: Paint): string {
  const cpu = bench.cpu === 'unknown' ? '' : `, ${printable(bench.cpu)}`;
  return [
    `${paint('bold', `Node ${bench.node}`)} ${paint('dim', `(${bench.platform}${cpu})`)}, ${LOAD_NAMES[bench.load]}`,
    '',
    ...describeCases(bench, paint),
    ...describeRaces(bench, paint),
    ...findings(bench).flatMap((sentence) =>
      wrap(sentence).map((line, index) => (index === 0 ? '- ' : '  ') + line),
    ),
    '',
  ].join('\n');
}
