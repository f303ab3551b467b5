export interface Span {
  start: number;
  duration: number;
}

export const endOf = ({ start, duration }: Span): number => start + duration;

export const holds = (span: Span, time: number): boolean => time >= span.start && time <= endOf(span);

/** How much of the time from `from` to `to` is in the span. */
export const overlapOf = (span: Span, from: number, to: number): number =>
  Math.max(0, Math.min(endOf(span), to) - Math.max(span.start, from));
