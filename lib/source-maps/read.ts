// Finds a script's source map, and reads its JSON into a Buffer.

import { isAbsolute } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { pathOf } from '../model/frame.js';
import { allocate, mayPass, readRange, readWhole, statFile, TooLarge } from './source-files.js';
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

export interface FoundMap {
  /** Equal for all scripts with this very map. Undefined if that cannot be told without reading it. */
  identity?: string;
  /** What the map's relative sources are relative to. */
  base: URL;
  /** Reads its JSON. */
  json: Work<Buffer>;
}

/** A Buffer is a data: URL too long to be a string on the heap. */
type Link = string | Buffer;

function textOf(link: Link, start: number, end: number): string {
  return typeof link === 'string' ? link.slice(start, end) : link.toString('latin1', start, end);
}

function* decodeDataUrl(link: Link): Work<Buffer> {
  const [header] = /^data:[^,]*,/.exec(textOf(link, 0, DATA_HEADER_BYTES)) ?? [];
  if (!header) throw new SyntaxError('Unusable data: URL');
  if (link.length > MAX_MAP_BYTES) throw new TooLarge();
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

function* longUrlEndingAt(path: string, end: number): Work<Buffer> {
  const url = yield* afterLastMarker((yield* readWhole(path, MAX_MAP_BYTES)).subarray(0, end));
  return yield* decodeDataUrl(url ?? '');
}

/**
 * The URL in the file's closing comments, or where one that is longer than the file's tail seems to
 * end. A URL that code follows may be part of a string.
 */
function* linkOnDisk(path: string, size: number): Work<string | number | undefined> {
  const tailStart = Math.max(0, size - TAIL_BYTES);
  const tail = (yield* readRange(path, tailStart, size)).toString('latin1');
  const lines = tail.split('\n');
  const isOtherComment = (line: string): boolean => /^\s*(\/\/|$)/.test(line) && !line.includes(MARKER);
  const index = lines.findLastIndex((line, at) => at === 0 || !isOtherComment(line));
  const line = lines[index].replace(/\*\/\s*$/, '').trimEnd();
  const url = LINK_COMMENT.exec(line)?.[1];
  if (url) return Buffer.from(url, 'latin1').toString();

  const mayEndLongUrl = index === 0 && tailStart > 0 && !/["`;{}]/.test(line.slice(DATA_HEADER_BYTES));
  return mayEndLongUrl ? tailStart + line.length : undefined;
}

function* follow(link: string, script: URL, inlineIdentity?: string): Work<FoundMap> {
  if (link.startsWith('data:')) return { identity: inlineIdentity, base: script, json: decodeDataUrl(link) };
  const base = new URL(link, script);
  const path = fileURLToPath(base);
  return { identity: (yield* statFile(path)).version, base, json: readWhole(path, MAX_MAP_BYTES) };
}

function* encode(payload: object): Work<Buffer> {
  yield;
  return Buffer.from(JSON.stringify({ ...payload, sourcesContent: null }));
}

/** Undefined for a script that is not there to be read, and so says nothing of a map. */
function* scriptOnDisk(
  path: string,
): Work<{ size: number; version: string; link?: string | number } | undefined> {
  try {
    const file = yield* statFile(path);
    return { ...file, link: yield* linkOnDisk(path, file.size) };
  } catch (error) {
    if (mayPass(error)) throw error;
  }
}

/** Throws if there is a map that cannot be had. Without `sourceMapUrl`, the script's file and then Node are asked. */
export function* findMap(
  file: string,
  sourceMapUrl?: string,
  sourceMapId?: string,
): Work<FoundMap | undefined> {
  const path = pathOf(file);
  const script = pathToFileURL(path);
  if (sourceMapUrl) return yield* follow(sourceMapUrl, script, sourceMapId);
  const onDisk = isAbsolute(path) ? yield* scriptOnDisk(path) : undefined;
  if (!onDisk) return undefined;
  const { size, version, link } = onDisk;
  if (typeof link === 'string') return yield* follow(link, script, version);
  if (link) return { identity: version, base: script, json: longUrlEndingAt(path, link) };

  // A loader such as tsx compiles in memory, and leaves its map with Node.
  const { findSourceMap } = require('node:module') as typeof import('node:module');
  const payload = size <= MAX_SCRIPT_BYTES_FOR_NODE ? findSourceMap(file)?.payload : undefined;
  return payload && { base: script, json: encode(payload) };
}
