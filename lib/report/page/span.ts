export type Span = [start: number, end: number];

export function overlaps(
  [from, to]: Span,
  { start, duration }: { start: number; duration: number },
): boolean {
  return start <= to && start + duration >= from;
}
