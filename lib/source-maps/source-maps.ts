import { type Frame, isApplicationFrame, pathOf } from '../model/frame.js';
import { Cache } from './cache.js';
import { elementAt, shortString } from './json-bytes.js';
import { segmentAt } from './mappings.js';
import { originalName } from './names.js';
import { type IndexMap, type PlainMap, parseMap, parseSection, sectionAt } from './parse.js';
import { sourcePath } from './paths.js';
import { readMap } from './read.js';
import { mayPass } from './source-files.js';
import { runNow, type Work } from './work.js';

/** Outside the JavaScript heap. */
const MAP_CACHE_BYTES = 96 * 1024 * 1024;
/** A map also has a few objects on the heap, so even the smallest counts for this much. */
const MIN_MAP_BYTES = 1024 * 1024;
const FRAME_CACHE_BYTES = 128 * 1024;
const FRAME_OVERHEAD_BYTES = 200;

/** One compiled text. Two scripts may share a URL, so the object is the script's identity. */
export interface Script {
  url: string;
  /** V8's `sourceMappingURL`: empty if the script has none, and undefined if that is not known. */
  sourceMapUrl?: string;
}

/** Lines and columns count from 1. */
export interface Position {
  line: number;
  column: number;
}

type LoadedMap = (PlainMap | IndexMap) & { base: URL };

/** Null stands for a map that is missing or broken. */
const maps = new Cache<LoadedMap | null>(MAP_CACHE_BYTES);
const frames = new Cache<Frame>(FRAME_CACHE_BYTES);

// The caches know a script by a number, so that they do not keep its inline map alive.
const scriptIds = new WeakMap<Script, number>();
let nextScriptId = 0;

function keyOf(file: string, script: Script | undefined): string {
  if (!script) return file;
  if (!scriptIds.has(script)) scriptIds.set(script, nextScriptId++);
  return `\0${scriptIds.get(script)}`;
}

/** Throws only for a failure that may pass, which is not remembered. */
function* cachedMap(key: string, load: Work<LoadedMap | null>): Work<LoadedMap | null> {
  let map = maps.get(key);
  if (map !== undefined) return map;
  yield;
  try {
    map = yield* load;
  } catch (error) {
    if (mayPass(error)) throw error;
    map = null;
  }
  maps.set(key, map, Math.max(MIN_MAP_BYTES, map?.bytes ?? 0));
  return map;
}

function* loadMap(file: string, script: Script | undefined): Work<LoadedMap | null> {
  const text = yield* readMap(file, script?.sourceMapUrl);
  return text ? { ...(yield* parseMap(text.json)), base: text.base } : null;
}

function* loadSection(map: IndexMap & { base: URL }, index: number): Work<LoadedMap> {
  return { ...(yield* parseSection(map, index)), base: map.base };
}

/** The plain map that covers a position, and the position in it, from 0. */
function* locate(
  file: string,
  script: Script | undefined,
  position: Position,
): Work<{ map: PlainMap & { base: URL }; line: number; column: number } | undefined> {
  const key = keyOf(file, script);
  const line = position.line - 1;
  const column = position.column - 1;
  const map = yield* cachedMap(key, loadMap(file, script));
  if (!map) return undefined;
  if ('mappings' in map) return { map, line, column };
  const section = sectionAt(map, line, column);
  const inner = section && (yield* cachedMap(`${key}\0${section.index}`, loadSection(map, section.index)));
  return inner && 'mappings' in inner ? { ...section, map: inner } : undefined;
}

// V8's positions include a script's line and column offset, and need no correction: a tool sets a
// negative offset, as Vitest does, to cancel a wrapper that its map does not know of.
function* mapFrame(frame: Frame, script?: Script, functionStart?: Position): Work<Frame | undefined> {
  const at = yield* locate(frame.file, script, frame);
  const segment = at && (yield* segmentAt(at.map.mappings, at.line, at.column));
  if (!segment || segment.originalLine < 0 || segment.originalColumn < 0) return undefined;
  const source = shortString(elementAt(at.map.sources, segment.source));
  if (!source) return undefined;
  const file = yield* sourcePath(source, at.map.sourceRoot, at.map.base, pathOf(frame.file));
  const start = functionStart && (yield* locate(frame.file, script, functionStart));
  const name = start && (yield* originalName(start.map, frame.function, start.line, start.column));
  return {
    function: name || frame.function,
    file,
    line: segment.originalLine + 1,
    column: segment.originalColumn + 1,
  };
}

export function* resolveFrame(frame: Frame, script?: Script, functionStart?: Position): Work<Frame> {
  if (!isApplicationFrame(frame)) return frame;
  const generated = (): Frame => ({ ...frame, file: pathOf(frame.file) });
  if (script?.sourceMapUrl === '') return generated();
  const key = [
    keyOf(frame.file, script),
    frame.line,
    frame.column,
    functionStart?.line,
    functionStart?.column,
    frame.function,
  ].join('\0');
  try {
    let original = frames.get(key);
    if (!original) {
      original = (yield* mapFrame(frame, script, functionStart)) ?? generated();
      const characters = key.length + original.file.length + original.function.length;
      frames.set(key, original, FRAME_OVERHEAD_BYTES + 2 * characters);
    }
    return { ...original };
  } catch {
    return generated();
  }
}

/**
 * The frame in its original source, or at its generated position if the map is missing, broken or
 * too large. `functionStart` is where the function's parameters begin; it finds a minified name.
 */
export function originalFrame(frame: Frame, script?: Script, functionStart?: Position): Frame {
  return runNow(resolveFrame(frame, script, functionStart));
}
