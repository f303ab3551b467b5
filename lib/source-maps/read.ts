// Finds a script's source map, and reads its JSON into a Buffer.

import { isAbsolute } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { pathOf } from '../model/frame.js';
import { allocate, fileSize, readRange, readWhole } from './source-files.js';
import type { Work } from './work.js';

/** For a map's file, or for a script with its map inline. */
const MAX_MAP_BYTES = 64 * 1024 * 1024;
/** Node decodes a whole map onto the heap in one go, so it is asked only about small scripts. */
const MAX_SCRIPT_BYTES_FOR_NODE = 256 * 1024;
const TAIL_BYTES = 8192;
const STEP_BYTES = 32 * 1024;
const PERCENT_STEP_BYTES = 1024;
const DATA_HEADER_BYTES = 256;

const MARKER = 'sourceMappingURL=';
const LINK_COMMENT = /\/[/*][#@]\s*sourceMappingURL=([^"`\\]+)$/;

export interface MapText {
  json: Buffer;
  /** What the map's relative sources are relative to. */
  base: URL;
}

/** A Buffer is a data: URL too long to be a string on the heap. */
type Link = string | Buffer;

function textOf(link: Link, start: number, end: number): string {
  return typeof link === 'string' ? link.slice(start, end) : link.toString('latin1', start, end);
}

function* decodeDataUrl(link: Link): Work<Buffer> {
  const [header] = /^data:[^,]*,/.exec(textOf(link, 0, DATA_HEADER_BYTES)) ?? [];
  if (!header || link.length > MAX_MAP_BYTES) throw new SyntaxError('Unusable data: URL');
  // Decoding only ever shortens, so a Buffer can be decoded in place.
  const json = typeof link === 'string' ? allocate(link.length) : link;
  let length = 0;
  for (let start = header.length; start < link.length; yield) {
    if (header.endsWith(';base64,')) {
      length += json.write(textOf(link, start, start + STEP_BYTES), length, 'base64');
      start += STEP_BYTES;
    } else {
      // An escape that the step would cut in two is left for the next.
      const text = textOf(link, start, start + PERCENT_STEP_BYTES).replace(/(?<=.)%.?$/, '');
      const bytes = text.replace(/%([\da-f]{2})/gi, (_, hex) =>
        String.fromCharCode(Number.parseInt(hex, 16)),
      );
      length += json.write(bytes, length, 'latin1');
      start += text.length;
    }
  }
  return json.subarray(0, length);
}

function* afterLastMarker(code: Buffer): Work<Buffer | undefined> {
  for (let end = code.length; end > 0; end -= STEP_BYTES) {
    const start = Math.max(0, end - STEP_BYTES - MARKER.length);
    const index = code.subarray(start, end).lastIndexOf(MARKER);
    if (index >= 0) return code.subarray(start + index + MARKER.length);
    yield;
  }
  return undefined;
}

/** The URL in the file's closing comments. One that code follows may be part of a string. */
function* linkOnDisk(path: string, size: number): Work<Link | undefined> {
  const tailStart = Math.max(0, size - TAIL_BYTES);
  const tail = (yield* readRange(path, tailStart, size)).toString('latin1');
  const lines = tail.split('\n');
  const isOtherComment = (line: string): boolean => /^\s*(\/\/|$)/.test(line) && !line.includes(MARKER);
  const index = lines.findLastIndex((line, at) => at === 0 || !isOtherComment(line));
  const line = lines[index].replace(/\*\/\s*$/, '').trimEnd();
  const url = LINK_COMMENT.exec(line)?.[1];
  if (url) return Buffer.from(url, 'latin1').toString();

  const mayEndLongUrl = index === 0 && tailStart > 0 && !/["`;{}]/.test(line.slice(DATA_HEADER_BYTES));
  if (!mayEndLongUrl) return undefined;
  return yield* afterLastMarker((yield* readWhole(path, MAX_MAP_BYTES)).subarray(0, tailStart + line.length));
}

function* follow(link: Link, script: URL): Work<MapText> {
  if (typeof link !== 'string' || link.startsWith('data:')) {
    return { json: yield* decodeDataUrl(link), base: script };
  }
  const base = new URL(link, script);
  return { json: yield* readWhole(fileURLToPath(base), MAX_MAP_BYTES), base };
}

/** Throws if a file cannot be read. Without `sourceMapUrl`, the script's file and then Node are asked. */
export function* readMap(file: string, sourceMapUrl: string | undefined): Work<MapText | undefined> {
  const path = pathOf(file);
  const script = pathToFileURL(path);
  if (sourceMapUrl) return yield* follow(sourceMapUrl, script);
  if (!isAbsolute(path)) return undefined;
  const size = yield* fileSize(path);
  const link = yield* linkOnDisk(path, size);
  if (link) return yield* follow(link, script);

  // A loader such as tsx compiles in memory, and leaves its map with Node.
  const { findSourceMap } = require('node:module') as typeof import('node:module');
  const payload = size <= MAX_SCRIPT_BYTES_FOR_NODE ? findSourceMap(file)?.payload : undefined;
  return payload && { json: Buffer.from(JSON.stringify({ ...payload, sourcesContent: null })), base: script };
}
