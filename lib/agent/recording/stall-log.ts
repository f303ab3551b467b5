import { weighSamples } from '../../analysis/samples.js';
import type { LoggedStall } from '../../collector/run/protocol.js';
import { FrameTable } from '../../model/frame-table.js';
import type { Stall } from '../../model/stall.js';
import type { RawStretch } from '../../monitor/binding.js';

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
