import { createReadStream } from 'node:fs';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import type { Counters } from '../../../model/counters.js';
import { JsonLines } from '../../../model/json-lines.js';
import type { Entry } from '../../../model/recording.js';
import type { Run } from '../../../model/run.js';
import { check } from '../../../model/shape.js';
import { codeDirectory } from '../../../paths.js';
import { RunBuilder } from '../run-builder.js';
import { applyChange } from './counters.js';
import {
  checkedEntry,
  HEADER,
  RECORDING_FORMAT,
  RECORDING_VERSION,
  type SavedEntry,
  type SavedHeader,
} from './format.js';

const FOREIGN = 'it is not a recording of loopscope';

export interface Replayed {
  run: Run;
  /** Why the run is only the first part of what happened; null if it is all. */
  flaw: string | null;
}

function checkedHeader(line: object): SavedHeader {
  const header = line as SavedHeader;
  if (header.format !== RECORDING_FORMAT) throw new Error(FOREIGN);
  check(header.version, 'number', 'version');
  if (header.version > RECORDING_VERSION)
    throw new Error(
      `it has version ${header.version}, and this loopscope reads up to ${RECORDING_VERSION}; upgrade loopscope`,
    );
  check(header, HEADER, '');
  return header;
}

/** Feeds the lines after the header to a builder. */
class Replay {
  readonly builder: RunBuilder;
  readonly #header: SavedHeader;
  readonly #counters = new Map<number, Counters>();

  constructor(header: SavedHeader) {
    this.builder = new RunBuilder(header);
    this.#header = header;
  }

  add(line: object): void {
    if (this.builder.isComplete) throw new Error('more follows its end');
    const saved = checkedEntry(line);
    if (saved) this.builder.add(this.#restored(saved));
  }

  #restored(saved: SavedEntry): Entry {
    if (saved.type === 'stall' || saved.type === 'hang' || saved.type === 'profile') {
      const theirs = this.#header.codeDirectory;
      for (const script of saved.scripts) {
        if (script.url.startsWith(theirs) && /[\\/]/.test(script.url[theirs.length]))
          script.url = codeDirectory + script.url.slice(theirs.length);
      }
    }
    if (saved.type !== 'counters') return saved;
    const counters = applyChange(this.#counters.get(saved.thread), saved.change);
    this.#counters.set(saved.thread, counters);
    return { ...saved, stretchStart: saved.stretchStart ?? null, counters };
  }
}

/** Reads up to the first damage, since later entries build on earlier ones. It throws if that leaves nothing. */
export async function readRecording(file: string): Promise<Replayed> {
  const lines = new JsonLines<object>();
  let replay: Replay | undefined;
  let linesRead = 0;
  let flaw: string | null = null;

  function read(piece: Buffer | string): void {
    for (const line of lines.push(piece)) {
      if (lines.skipped > 0) break;
      if (replay) replay.add(line);
      else replay = new Replay(checkedHeader(line));
      linesRead++;
    }
    if (lines.skipped > 0) throw new Error(replay ? 'it is not a JSON object' : FOREIGN);
  }

  const reading = new Writable({
    write(piece, _, done): void {
      try {
        read(piece);
      } catch (error) {
        return void done(error as Error);
      }
      done();
    },
  });
  try {
    await pipeline(createReadStream(file), createGunzip(), reading);
    read('\n');
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (!replay) throw code?.startsWith('Z_') ? new Error(`${FOREIGN}, or its start is damaged`) : error;
    if (code !== 'Z_BUF_ERROR') flaw = `it is damaged at line ${linesRead + 1} (${message})`;
  }
  if (!replay) throw new Error(FOREIGN);
  if (!replay.builder.isComplete) flaw ??= 'it breaks off before the end of the run';
  const run = replay.builder.finish();
  if (flaw && run.threads.length === 0) throw new Error(flaw);
  return { run, flaw };
}
