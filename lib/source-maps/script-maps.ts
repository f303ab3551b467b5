// Which map a script has. The caches serve all the threads and processes that are read here, and
// each distinct map is held and parsed once.
import { pathToFileURL } from 'node:url';
import { type MapFailure, pathOf } from '../model/frame.js';
import { Cache } from './cache.js';
import { type IndexMap, type PlainMap, parseMap } from './parse.js';
import { type FoundMap, findMap } from './read.js';
import { mapFailureOf, mayPass } from './source-files.js';
import type { Work } from './work.js';

/** Outside the JavaScript heap. */
const MAP_CACHE_BYTES = 96 * 1024 * 1024;
/** A map also has a few objects on the heap, so even the smallest counts for this much. */
const MIN_MAP_BYTES = 1024 * 1024;
const INLINE_MAP_CACHE_BYTES = 16 * 1024 * 1024;
const MOST_LINKS = 256;

/** One compiled text. Two scripts may share a URL, so the object is the script's identity. */
export interface Script {
  url: string;
  /** V8's `sourceMappingURL`: empty if the script has none, and undefined if it is long or not known. */
  sourceMapUrl?: string;
  /** Stands for a long one, which `keepInlineMap` was given. */
  sourceMapId?: string;
}

type ParsedMap = PlainMap | IndexMap;

interface Link {
  identity: string;
  base: URL;
}

/** By identity. */
const maps = new Cache<ParsedMap | MapFailure>(MAP_CACHE_BYTES);
/** By script. Null stands for a script without a map. */
const links = new Cache<Link | MapFailure | null>(MOST_LINKS);
const inlineMaps = new Cache<string>(INLINE_MAP_CACHE_BYTES);

export function keepInlineMap(id: string, url: string): void {
  inlineMaps.set(id, url, url.length);
}

export function hasInlineMap(id: string): boolean {
  return maps.get(id) !== undefined || inlineMaps.get(id) !== undefined;
}

const scriptIds = new WeakMap<Script, number>();
let nextScriptId = 0;

/** What is learnt while a script's inline map is missing no longer counts once that map has come. */
export function keyOf(file: string, script: Script | undefined): string {
  if (!script) return file;
  if (script.sourceMapId && hasInlineMap(script.sourceMapId)) return `${script.sourceMapId}\0${file}`;
  if (!scriptIds.has(script)) scriptIds.set(script, nextScriptId++);
  return `\0${scriptIds.get(script)}`;
}

/** Throws only for a failure that may pass, which must not be remembered. */
function* orFailure<Result>(work: Work<Result>): Work<Result | MapFailure> {
  yield;
  try {
    return yield* work;
  } catch (error) {
    if (mayPass(error)) throw error;
    return mapFailureOf(error);
  }
}

export function* parsedOnce(identity: string, parse: Work<ParsedMap>): Work<ParsedMap | MapFailure> {
  let map = maps.get(identity);
  if (map !== undefined) return map;
  map = yield* orFailure(parse);
  maps.set(identity, map, Math.max(MIN_MAP_BYTES, typeof map === 'string' ? 0 : map.bytes));
  return map;
}

function* parseFound({ json }: FoundMap): Work<ParsedMap> {
  return yield* parseMap(yield* json);
}

/** Null for a script without a map. */
export function* mapOf(
  file: string,
  script: Script | undefined,
): Work<(Link & { map: ParsedMap | MapFailure }) | MapFailure | null> {
  const id = script?.sourceMapId;
  const key = keyOf(file, script);
  const link = id && hasInlineMap(id) ? { identity: id, base: pathToFileURL(pathOf(file)) } : links.get(key);
  if (link === null || typeof link === 'string') return link;
  const known = link && maps.get(link.identity);
  if (link && known) return { ...link, map: known };

  // An `id` says that there is a map, although its text has not come.
  const found =
    (yield* orFailure(findMap(file, id ? inlineMaps.get(id) : script?.sourceMapUrl, id))) ??
    (id ? 'unreadable' : null);
  if (found === null || typeof found === 'string') {
    links.set(key, found, 1);
    return found;
  }
  const newLink = { identity: found.identity ?? key, base: found.base };
  links.set(key, newLink, 1);
  return { ...newLink, map: yield* parsedOnce(newLink.identity, parseFound(found)) };
}
