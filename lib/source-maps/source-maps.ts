import { type Frame, isApplicationFrame, type MapFailure, type Position, pathOf } from '../model/frame.js';
import { Cache } from './cache.js';
import { elementAt, shortString } from './json-bytes.js';
import { segmentAt } from './mappings.js';
import { originalName } from './names.js';
import { type PlainMap, parseSection, sectionAt } from './parse.js';
import { sourcePath } from './paths.js';
import { keyOf, mapOf, parsedOnce, type Script } from './script-maps.js';
import { mayPass } from './source-files.js';
import { runNow, type Work } from './work.js';

const FRAME_CACHE_BYTES = 128 * 1024;
const FRAME_OVERHEAD_BYTES = 200;

const frames = new Cache<Frame>(FRAME_CACHE_BYTES);

/** The plain map that covers a position, and the position in it, from 0. */
function* locate(
  file: string,
  script: Script | undefined,
  position: Position,
): Work<{ map: PlainMap; base: URL; line: number; column: number } | MapFailure | undefined> {
  const line = position.line - 1;
  const column = position.column - 1;
  const found = yield* mapOf(file, script);
  if (!found || typeof found === 'string') return found ?? undefined;
  const { map, base, identity } = found;
  if (typeof map === 'string') return map;
  if ('mappings' in map) return { map, base, line, column };
  const section = sectionAt(map, line, column);
  const inner =
    section && (yield* parsedOnce(`${identity}\0${section.index}`, parseSection(map, section.index)));
  if (!inner || typeof inner === 'string') return inner;
  return 'mappings' in inner ? { ...section, map: inner, base } : 'broken';
}

// V8's positions include a script's line and column offset, and need no correction: a tool sets a
// negative offset, as Vitest does, to cancel a wrapper that its map does not know of.
function* mapFrame(
  frame: Frame,
  script?: Script,
  functionStart?: Position,
): Work<Frame | MapFailure | undefined> {
  const at = yield* locate(frame.file, script, frame);
  if (typeof at === 'string') return at;
  const segment = at && (yield* segmentAt(at.map.mappings, at.line, at.column));
  // A bundler's own code has no original.
  if (!segment || segment.source < 0) return undefined;
  const source = shortString(elementAt(at.map.sources, segment.source));
  if (!source || segment.originalLine < 0 || segment.originalColumn < 0) return 'broken';
  const file = yield* sourcePath(source, at.map.sourceRoot, at.base, pathOf(frame.file));
  const start = functionStart && (yield* locate(frame.file, script, functionStart));
  const name =
    typeof start === 'object' && (yield* originalName(start.map, frame.function, start.line, start.column));
  return {
    function: name || frame.function,
    file,
    line: segment.originalLine + 1,
    column: segment.originalColumn + 1,
  };
}

export function* resolveFrame(frame: Frame, script?: Script, functionStart?: Position): Work<Frame> {
  if (!isApplicationFrame(frame)) return frame;
  const generated = (mapFailure?: MapFailure): Frame => ({
    ...frame,
    file: pathOf(frame.file),
    ...(mapFailure && { mapFailure }),
  });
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
      const mapped = yield* mapFrame(frame, script, functionStart);
      original = typeof mapped === 'object' ? mapped : generated(mapped);
      const characters = key.length + original.file.length + original.function.length;
      frames.set(key, original, FRAME_OVERHEAD_BYTES + 2 * characters);
    }
    return { ...original };
  } catch (error) {
    if (!mayPass(error)) return generated('broken');
    // The failure may have come before the script's file could say whether it has a map.
    return generated(script?.sourceMapUrl || script?.sourceMapId ? 'unreadable' : undefined);
  }
}

/**
 * The frame in its original source, or else at its generated position, with a `mapFailure` if it
 * should have had a map. `functionStart` is where the function's parameters begin; it finds a minified name.
 */
export function originalFrame(frame: Frame, script?: Script, functionStart?: Position): Frame {
  return runNow(resolveFrame(frame, script, functionStart));
}
