// Which map a script has. The caches serve all the threads and processes that are read here, and
// each distinct map is held and parsed once.
import { pathToFileURL } from 'node:url';
import { pathOf } from '../model/frame.js';
import { Cache } from './cache.js';
import { type IndexMap, type PlainMap, parseMap } from './parse.js';
import { type FoundMap, findMap } from './read.js';
import { mayPass } from './source-files.js';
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

/** By identity. Null stands for a broken map. */
const maps = new Cache<ParsedMap | null>(MAP_CACHE_BYTES);
/** By script. Null stands for a script without a map. */
const links = new Cache<Link | null>(MOST_LINKS);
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
function* orNull<Result>(work: Work<Result | undefined>): Work<Result | null> {
  yield;
  try {
    return (yield* work) ?? null;
  } catch (error) {
    if (mayPass(error)) throw error;
    return null;
  }
}

export function* parsedOnce(identity: string, parse: Work<ParsedMap>): Work<ParsedMap | null> {
  let map = maps.get(identity);
  if (map !== undefined) return map;
  map = yield* orNull(parse);
  maps.set(identity, map, Math.max(MIN_MAP_BYTES, map?.bytes ?? 0));
  return map;
}

function* parseFound({ json }: FoundMap): Work<ParsedMap> {
  return yield* parseMap(yield* json);
}

export function* mapOf(file: string, script: Script | undefined): Work<(Link & { map: ParsedMap }) | null> {
  const id = script?.sourceMapId;
  const key = keyOf(file, script);
  const link = id && hasInlineMap(id) ? { identity: id, base: pathToFileURL(pathOf(file)) } : links.get(key);
  if (link === null) return null;
  const known = link && maps.get(link.identity);
  if (link && known !== undefined) return known && { ...link, map: known };

  const found = yield* orNull(findMap(file, id ? inlineMaps.get(id) : script?.sourceMapUrl, id));
  const newLink = found && { identity: found.identity ?? key, base: found.base };
  links.set(key, newLink, 1);
  const map = found && newLink && (yield* parsedOnce(newLink.identity, parseFound(found)));
  return map && newLink && { ...newLink, map };
}
