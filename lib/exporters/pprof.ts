import { gzipSync } from 'node:zlib';
import { Location, Function as PprofFunction, Profile, Sample, StringTable } from 'pprof-format';
import { type CallNode, forEachStack } from '../model/call-tree.js';
import type { Frame } from '../model/frame.js';
import { FrameTable } from '../model/frame-table.js';

const NANOSECONDS_PER_MS = 1e6;

const nanoseconds = (ms: number): number => Math.round(ms * NANOSECONDS_PER_MS);

/** One gzipped profile of trees that cover the last `duration` milliseconds. `read` words each stack. */
export function encodePprof<F extends Frame>(
  trees: readonly CallNode<F>[],
  duration: number,
  read: (stack: F[]) => { stack: Frame[]; labels: Record<string, string> },
): Buffer {
  const strings = new StringTable();
  const frames = new FrameTable();
  const samples: Sample[] = [];
  for (const tree of trees) {
    forEachStack(tree, (stored, time) => {
      const { stack, labels } = read(stored);
      const label = Object.entries(labels).map(([key, text]) => ({
        key: strings.dedup(key),
        str: strings.dedup(text),
      }));
      const locationId = frames.indexes(stack).map((index) => index + 1);
      samples.push(new Sample({ locationId, value: [nanoseconds(time)], label }));
    });
  }

  const functions = new Map<string, PprofFunction>();
  const locations = frames.frames.map(({ function: given, file, line, column }, index) => {
    // pprof groups by name, and would make one function of all the anonymous ones.
    const name = given || `(anonymous ${file.split(/[\\/]/).at(-1)}:${line})`;
    const key = `${name}\0${file}`;
    const known =
      functions.get(key) ??
      new PprofFunction({ id: functions.size + 1, name: strings.dedup(name), filename: strings.dedup(file) });
    functions.set(key, known);
    return new Location({ id: index + 1, line: [{ functionId: known.id, line, column }] });
  });
  const busy = { type: strings.dedup('busy'), unit: strings.dedup('nanoseconds') };
  const profile = new Profile({
    sampleType: [busy],
    periodType: busy,
    sample: samples,
    location: locations,
    function: [...functions.values()],
    stringTable: strings,
    timeNanos: BigInt(Math.round(Date.now() - duration)) * BigInt(NANOSECONDS_PER_MS),
    durationNanos: nanoseconds(duration),
  });
  return gzipSync(profile.encode());
}
