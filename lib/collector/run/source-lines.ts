import type { Frame } from '../../model/frame.js';
import type { SourceLine } from '../../model/summary.js';
import { readSource, splitLines } from '../../source-maps/source-files.js';

const LONGEST_SOURCE_LINE = 160;
const NEIGHBOURS = 2;

/** The lines around a frame; of a minified line, only the part around it. */
export function sourceAround({ file, line, column }: Frame): SourceLine[] {
  let lines: string[];
  try {
    lines = splitLines(readSource(file));
  } catch {
    return [];
  }
  if (lines[line - 1] === undefined) return [];
  const minified = lines[line - 1].length > LONGEST_SOURCE_LINE;
  const reach = minified ? 0 : NEIGHBOURS;
  const from = minified ? Math.max(0, column - 40) : 0;
  const first = Math.max(1, line - reach);
  return lines.slice(first - 1, line + reach).map((text, index) => ({
    line: first + index,
    text: text
      .slice(from, from + LONGEST_SOURCE_LINE)
      .replaceAll('\t', '  ')
      .trimEnd(),
  }));
}
