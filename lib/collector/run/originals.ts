// Source maps are read once, as a record arrives. All that follows works from the recording alone.
import type { CodeFrame, CodeSample } from '../../analysis/samples.js';
import { type Frame, pathOf } from '../../model/frame.js';
import type { RawSamples } from '../../model/record.js';
import type { Originals } from '../../model/recording.js';
import { SampleReader } from '../../source-maps/sample-reader.js';

function framesByIndex(raw: RawSamples, samples: CodeSample[]): Map<number, CodeFrame> {
  const frames = new Map<number, CodeFrame>();
  for (const [at, { stack }] of samples.entries()) {
    for (const [depth, index] of raw.stacks[raw.samples[at].stack].entries()) frames.set(index, stack[depth]);
  }
  return frames;
}

function unmapped({ function: name, file, line, column }: Frame): Frame {
  return { function: name, file: pathOf(file), line, column };
}

/** The record with its frames' places in the sources, and without its source maps. */
export function withOriginals<Raw extends RawSamples>(raw: Raw, reader: SampleReader): Raw & Originals {
  const originals: Originals['originals'] = {};
  for (const [index, frame] of framesByIndex(raw, reader.read(raw))) {
    const [original, plain] = [frame.original, unmapped(frame)];
    if ((Object.keys(original) as (keyof Frame)[]).some((key) => plain[key] !== original[key]))
      originals[index] = original;
  }
  return { ...raw, scripts: raw.scripts.map(({ id, url }) => ({ id, url })), originals };
}

/** Every frame has its `original`, so that nothing will look for a file. */
export function samplesOf(raw: RawSamples & Originals): CodeSample[] {
  return new SampleReader().read(raw, (frame, index) => raw.originals[index] ?? unmapped(frame));
}

export const originalOf = (frame: CodeFrame): Frame => frame.original;
