import { createReadStream } from 'node:fs';
import { Writable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { JsonLines } from '../../../model/json-lines.js';
import type { Entry } from '../../../model/recording.js';
import { check } from '../../../model/shape.js';
import { codeDirectory } from '../../../paths.js';
import { checkedEntry, HEADER, type SavedEntry, type SavedHeader, VERSIONS } from './format.js';
import { EntryLines } from './lines.js';

const FOREIGN = 'it is not a recording of loopscope';
/** Ends the reading once the header is all that is wanted. */
const ENOUGH = new Error();

export class NewerVersionError extends Error {}

function checkedHeader(line: object): SavedHeader {
  const header = line as SavedHeader;
  if (!Object.hasOwn(VERSIONS, header.format)) throw new Error(FOREIGN);
  check(header.version, 'number', 'version');
  if (header.version > VERSIONS[header.format])
    throw new NewerVersionError(
      `it has version ${header.version}, and this loopscope reads up to ${VERSIONS[header.format]}; upgrade loopscope`,
    );
  check(header, HEADER, '');
  return header;
}

/** The frames of the loopscope that saved it are taken for ours. */
function moveOwnCode(saved: SavedEntry, theirs: string): void {
  if (saved.type !== 'stall' && saved.type !== 'hang' && saved.type !== 'profile') return;
  for (const script of saved.scripts) {
    if (script.url.startsWith(theirs) && /[\\/]/.test(script.url[theirs.length]))
      script.url = codeDirectory + script.url.slice(theirs.length);
  }
}

/**
 * Reads up to the first damage, since later entries build on earlier ones, and returns what that is. An end
 * that is cut off is none. It throws if there is no header. `open` returns what takes the entries, if any does.
 */
export async function readEntries(
  file: string,
  open: (header: SavedHeader) => ((entry: Entry) => void) | undefined,
): Promise<string | null> {
  const [lines, entries] = [new JsonLines<object>(), new EntryLines()];
  let header: SavedHeader | undefined;
  let add: ReturnType<typeof open>;
  let linesRead = 0;
  let hasEnded = false;

  function readLine(line: object): void {
    if (hasEnded) throw new Error('more follows its end');
    if (!header) {
      header = checkedHeader(line);
      add = open(header);
      if (!add) throw ENOUGH;
      return;
    }
    const saved = checkedEntry(line);
    if (!saved) return;
    moveOwnCode(saved, header.codeDirectory);
    add?.(entries.restored(saved));
    hasEnded = saved.type === 'exit';
  }

  function read(piece: Buffer | string): void {
    for (const line of lines.push(piece)) {
      if (lines.skipped > 0) break;
      readLine(line);
      linesRead++;
    }
    if (lines.skipped > 0) throw new Error(header ? 'it is not a JSON object' : FOREIGN);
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
    if (!header) throw code?.startsWith('Z_') ? new Error(`${FOREIGN}, or its start is damaged`) : error;
    if (code !== 'Z_BUF_ERROR' && error !== ENOUGH)
      return `it is damaged at line ${linesRead + 1} (${message})`;
  }
  if (!header) throw new Error(FOREIGN);
  return null;
}

export async function readHeader(file: string): Promise<SavedHeader> {
  let header: SavedHeader | undefined;
  await readEntries(file, (found) => {
    header = found;
    return undefined;
  });
  return header as SavedHeader;
}
