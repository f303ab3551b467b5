// Makes the stalls that listeners get.
import type { CodeSample } from '../analysis/samples.js';
import { analyseStall } from '../analysis/stall.js';
import type { RawStall } from '../model/record.js';
import type { Stall } from '../model/stall.js';
import { SampleReader } from '../source-maps/sample-reader.js';
import type { ContextNote } from './contexts.js';
import { currentThreadId } from './thread-id.js';

// Taken now, before the program's tests can replace it.
const { parse } = JSON;
/** The addon sends a long source map once for each value of this. */
let mapsForgotten = 0;
const forgetMaps = (): number => mapsForgotten++;
let sampleReader: SampleReader | undefined;

/** `notes` is undefined for a monitor without a context. */
export type StallMaker = (threshold: number, notes: ContextNote[] | undefined) => Stall;

/** All monitors share the samples, which are fetched only if one of them asks. */
export function stallMaker(raw: RawStall, fetchSamples: (mapsForgotten: number) => string): StallMaker {
  let samples: CodeSample[] | undefined;
  return (threshold, notes) =>
    analyseStall(raw, {
      threadId: currentThreadId(),
      threshold,
      hasContexts: notes !== undefined,
      samples() {
        sampleReader ??= new SampleReader(forgetMaps);
        samples ??= sampleReader.read(parse(fetchSamples(mapsForgotten)));
        return samples.map((sample) => ({
          ...sample,
          context: notes?.find(({ first, last }) => sample.serial >= first && sample.serial <= last),
        }));
      },
    });
}
