// Finds the block that made a timer late.
import { overlapOf, type Span } from '../model/span.js';

/** The least share of a timer's lateness for which something is said to have caused it. */
export const LEAST_BEHIND = 1 / 3;

/** The block that ran longest between `due` and the timer's run, if that was for much of the time. */
export function blockBehind<Block extends Span & { kind: string }>(
  due: number,
  lateness: number,
  stalls: readonly (Block & { blocks: readonly Block[] })[],
): { block: Block; time: number } | undefined {
  const lateIn = (span: Span): number => overlapOf(span, due, due + lateness);
  const [longest] = stalls
    .filter((stall) => lateIn(stall) > 0)
    .flatMap((stall): readonly Block[] => (stall.blocks.length > 0 ? stall.blocks : [stall]))
    .filter(({ kind }) => kind !== 'overload')
    .map((block) => ({ block, time: lateIn(block) }))
    .sort((a, b) => b.time - a.time);
  return longest && longest.time >= lateness * LEAST_BEHIND ? longest : undefined;
}
