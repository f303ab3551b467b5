// Turns an entry of a map's `sources` into a file's path.
import { dirname, isAbsolute, normalize, resolve } from 'node:path';
import { pathOf } from '../model/frame.js';
import { mayPass, statFile } from './source-files.js';
import type { Work } from './work.js';

const SCHEME = /^[a-z][\w+.-]+:/i;
/** webpack://[namespace]/[path][?query], where the namespace is a package's name and may be scoped. */
const WEBPACK_URL = /^webpack:\/\/(?:@[^/]+\/)?[^/]*\/([^?]+)/;

/** A webpack source is relative to the build's context, which the map omits: a folder above the bundle. */
function* findAbove(bundle: string, source: string): Work<string | undefined> {
  for (let child = bundle; dirname(child) !== child; child = dirname(child)) {
    const candidate = resolve(dirname(child), source);
    if (candidate === bundle) continue;
    try {
      yield* statFile(candidate);
      return candidate;
    } catch (error) {
      if (mayPass(error)) throw error;
    }
  }
  return undefined;
}

/** Sources are URLs by the specification, and plain paths in practice. One that is no file stays a URL. */
export function* sourcePath(source: string, sourceRoot: string, base: URL, script: string): Work<string> {
  const standsAlone = sourceRoot === '' || isAbsolute(source) || SCHEME.test(source);
  const rooted = standsAlone ? source : sourceRoot.replace(/\/?$/, '/') + source;
  if (isAbsolute(rooted)) return normalize(rooted);
  const inWebpack = WEBPACK_URL.exec(rooted)?.[1];
  if (inWebpack) return (yield* findAbove(resolve(script), inWebpack)) ?? rooted;
  if (standsAlone && SCHEME.test(source)) return pathOf(source);

  const escaped = (path: string): string => path.replace(/[#?]|%(?![\da-f]{2})/gi, encodeURIComponent);
  const root = standsAlone ? base : new URL(escaped(sourceRoot.replace(/\/?$/, '/')), base);
  return pathOf(new URL(escaped(source), root).href);
}
