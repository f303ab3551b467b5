export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  return sorted[Math.min(sorted.length - 1, Math.floor(share * sorted.length))];
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** Half the width of the median's 95% confidence interval, from the order statistics. */
export function medianError(values: readonly number[]): number {
  const reach = Math.min(0.5, 0.98 / Math.sqrt(values.length));
  return (quantile(values, 0.5 + reach) - quantile(values, 0.5 - reach)) / 2;
}

export function withError(values: readonly number[], decimals = 0): string {
  return `${median(values).toFixed(decimals)} ± ${medianError(values).toFixed(decimals)}`;
}

/** Prints a Markdown table. The first row is its header. */
export function printTable(title: string, rows: readonly (readonly (string | number)[])[]): void {
  const widths = rows[0].map((_, column) => Math.max(3, ...rows.map((row) => String(row[column]).length)));
  const line = (cells: readonly (string | number)[]): string =>
    `| ${cells.map((cell, column) => String(cell).padEnd(widths[column])).join(' | ')} |`;
  const rule = line(widths.map((width) => '-'.repeat(width)));
  console.log([`\n${title}\n`, line(rows[0]), rule, ...rows.slice(1).map(line)].join('\n'));
}

export const shuffled = <Item>(items: readonly Item[]): Item[] =>
  items
    .map((item) => ({ item, key: Math.random() }))
    .sort((a, b) => a.key - b.key)
    .map(({ item }) => item);
