import type { RawStretch } from '../../core/binding.js';
import { FrameTable } from '../../report/frame-table.js';
import { weighSamples } from '../../stalls/samples.js';
import type { Stall } from '../../stalls/stall.js';
import type { LoggedStall } from '../protocol.js';

/**
 * Looking for source maps reads every file in every stack, so it is left to the command, unless a
 * loader may keep them in this thread's memory or the samples are the profiler's.
 */
export function packStall(stall: Stall, stretch: RawStretch, profiled: boolean): LoggedStall {
  const { start, duration, iteration, threadId, phase, phases, cause, causes, culprit, exact } = stall;
  const mapped = profiled || process.sourceMapsEnabled;
  const table = new FrameTable();
  const samples = (mapped ? stall.samples : weighSamples(stretch.samples, start, start + duration)).map(
    (sample) => ({ duration: sample.duration, stack: table.indexes(sample.stack) }),
  );
  const facts = { start, duration, iteration, threadId, phase, phases, cause, causes, culprit, exact };
  return { facts, samples, frames: table.frames, mapped };
}
