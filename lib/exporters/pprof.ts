import { gzipSync } from 'node:zlib';
import { Location, Function as PprofFunction, Profile, Sample, StringTable } from 'pprof-format';
import type { Frame } from '../model/frame.js';

const NANOSECONDS_PER_MS = 1e6;

/** Where busy time went. It survives JSON. */
export interface BusyProfile {
  frames: Frame[];
  /** A stack is a list of indexes into `frames`, innermost first. */
  samples: { stack: number[]; duration: number; labels: Record<string, string> }[];
}

const nanoseconds = (ms: number): number => Math.round(ms * NANOSECONDS_PER_MS);

/** One gzipped profile for them all, which cover the last `duration` milliseconds. */
export function encodePprof(profiles: readonly BusyProfile[], duration: number): Buffer {
  const strings = new StringTable();
  const functions = new Map<string, PprofFunction>();
  const locations: Location[] = [];

  function addLocation({ function: given, file, line, column }: Frame): number {
    // pprof groups by name, and would make one function of all the anonymous ones.
    const name = given || `(anonymous ${file.split(/[\\/]/).at(-1)}:${line})`;
    const key = `${name}\0${file}`;
    const known =
      functions.get(key) ??
      new PprofFunction({ id: functions.size + 1, name: strings.dedup(name), filename: strings.dedup(file) });
    functions.set(key, known);
    const id = locations.length + 1;
    locations.push(new Location({ id, line: [{ functionId: known.id, line, column }] }));
    return id;
  }

  const samples = profiles.flatMap((profile) => {
    const ids = profile.frames.map(addLocation);
    return profile.samples.map(
      ({ stack, duration, labels }) =>
        new Sample({
          locationId: stack.map((frame) => ids[frame]),
          value: [nanoseconds(duration)],
          label: Object.entries(labels).map(([key, text]) => ({
            key: strings.dedup(key),
            str: strings.dedup(text),
          })),
        }),
    );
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
