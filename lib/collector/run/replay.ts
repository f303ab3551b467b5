import type { Run } from '../../model/run.js';
import { RunBuilder } from './run-builder.js';
import { readEntries, readHeader } from './saved/reader.js';

export interface Replayed {
  run: Run;
  /** Why the run is only the first part of what happened; null if it is all. */
  flaw: string | null;
}

/** It throws if damage leaves nothing. */
export async function readRecording(file: string): Promise<Replayed> {
  const builder = new RunBuilder(await readHeader(file));
  let flaw = await readEntries(file, () => (entry) => builder.add(entry));
  if (!builder.isComplete) flaw ??= 'it breaks off before the end of the run';
  const run = builder.finish();
  if (flaw && run.threads.length === 0) throw new Error(flaw);
  return { run, flaw };
}
