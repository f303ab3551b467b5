// A comparison as tables, for a terminal or in Markdown.

import { describeCost, describeRoute, describeStallTotals, isImprovement } from '../analysis/compare.js';
import type { Change, Comparison, Row, RunHeading } from '../model/comparison.js';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import { FORMATS } from '../model/gates.js';
import { highest } from '../model/numbers.js';
import type { Paint, Style } from './paint.js';

const UNCHANGED_SHOWN = 5;
const CHANGED_SHOWN = 50;
const BUSY_HOST_SHARE = 0.25;
const STYLES: Record<Change, Style> = {
  better: 'green',
  gone: 'green',
  worse: 'red',
  new: 'red',
  same: 'dim',
  unmeasured: 'dim',
};

/** The name comes last, so that a long one does not push the figures off the screen. */
type Cells = [change: string, before: string, after: string, name: string];

interface Table {
  heading: Cells;
  rows: Cells[];
  hidden: number;
}

function cellsOf<Value>(
  { change, before, after, name }: Row<Value>,
  describe: (value: Value | null) => string,
): Cells {
  return [change, describe(before), describe(after), name];
}

function tableOf(title: string, all: Cells[]): Table {
  const changed = all.filter(([change]) => change !== 'same').length;
  const rows = all.slice(0, Math.min(changed, CHANGED_SHOWN) + UNCHANGED_SHOWN);
  return { heading: ['Change', 'Before', 'After', title], rows, hidden: all.length - rows.length };
}

function tablesOf({ figures, stalls, callers, routes, functions }: Comparison): Table[] {
  const figureRows = figures
    .filter(({ before, after }) => before !== null || after !== null)
    .map((row) => cellsOf(row, (value) => (value === null ? '-' : FORMATS[row.unit](value))));
  return [
    { ...tableOf('Figure', []), rows: [cellsOf(stalls, describeStallTotals), ...figureRows] },
    tableOf(
      'Stalls by caller',
      callers.map((row) => cellsOf(row, describeStallTotals)),
    ),
    tableOf(
      'Route',
      routes.map((row) => cellsOf(row, describeRoute)),
    ),
    tableOf(
      'Busy time by function',
      functions.filter(({ change }) => change !== 'unmeasured').map((row) => cellsOf(row, describeCost)),
    ),
  ].filter(({ rows }) => rows.length > 0);
}

function headlineOf({ before, after, regressions, figures, callers, routes, functions }: Comparison): string {
  if (before.missing.length + after.missing.length > 0)
    return 'Data is missing, so a regression cannot be ruled out';
  if (regressions.length > 0) return formatCount(regressions.length, 'regression');
  const improved = [...figures, ...callers, ...routes, ...functions].some(isImprovement);
  return improved ? 'Better, with no regression' : 'No change beyond noise';
}

function describeRuns({ before, after }: Comparison): string[] {
  const describe = ({ command, duration, failed }: RunHeading): string =>
    `${printable(command.join(' '))} (${formatDuration(duration)}${failed ? ', failed' : ''})`;
  return [`Before: ${describe(before)}`, `After:  ${describe(after)}`];
}

function warningsOf({ before, after }: Comparison): string[] {
  const share = Math.max(before.descheduled, after.descheduled);
  if (share < BUSY_HOST_SHARE) return [];
  return [
    `The host was busy: one run's stalls waited for a CPU for ${formatShare(share)} of their time, so this comparison is unsure.`,
  ];
}

const paragraphs = (all: string[][]): string =>
  all
    .filter((lines) => lines.length > 0)
    .map((lines) => `${lines.join('\n')}\n`)
    .join('\n');

export function describeComparison(comparison: Comparison, paint: Paint): string {
  const tables = tablesOf(comparison);
  const everyRow = tables.flatMap(({ heading, rows }) => [heading, ...rows]);
  const widths = [0, 1, 2].map((column) => Math.max(...everyRow.map((cells) => cells[column].length)));
  const line = (cells: Cells): string =>
    cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join('   ');
  const { regressions } = comparison;
  return paragraphs([
    [
      paint('bold', `loopscope: ${headlineOf(comparison)}`),
      ...regressions.flatMap(({ problem, suspects }) => [
        `  ${paint('red', problem)}`,
        ...suspects.map((suspect) => `    ${suspect}`),
      ]),
    ],
    describeRuns(comparison),
    warningsOf(comparison).map((warning) => paint('yellow', warning)),
    ...tables.map(({ heading, rows, hidden }) => [
      paint('bold', line(heading)),
      ...rows.map((cells) => paint(STYLES[cells[0] as Change], line(cells))),
      ...(hidden > 0 ? [`and ${hidden} more`] : []),
    ]),
  ]);
}

/** A code span, since GitHub makes links and mentions of plain text whatever is escaped in it. */
function codeSpan(text: string): string {
  const fence = '`'.repeat(highest(text.match(/`+/g) ?? [], (run) => run.length) + 1);
  return fence.length > 1 ? `${fence} ${text} ${fence}` : `\`${text}\``;
}

export function markdownOf(comparison: Comparison): string {
  const line = (cells: string[]): string =>
    `| ${cells.map((cell) => cell.replace(/\\*\|/g, (pipe) => pipe.replace(/./g, '\\$&'))).join(' | ')} |`;
  return paragraphs([
    [`### loopscope: ${headlineOf(comparison)}`],
    comparison.regressions.flatMap(({ problem, suspects }) => [
      `- ${codeSpan(problem)}`,
      ...suspects.map((suspect) => `  - ${codeSpan(suspect)}`),
    ]),
    ...describeRuns(comparison).map((text) => [codeSpan(text)]),
    warningsOf(comparison),
    ...tablesOf(comparison).flatMap(({ heading: [change, before, after, title], rows, hidden }) => [
      [
        line([title, before, after, change]),
        line(['---', '---:', '---:', '---']),
        ...rows.map(([word, early, late, name]) =>
          line([codeSpan(name), early, late, STYLES[word as Change] === 'dim' ? word : `**${word}**`]),
        ),
      ],
      hidden > 0 ? [`and ${hidden} more`] : [],
    ]),
  ]);
}
