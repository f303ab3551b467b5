import { readFileSync, statSync } from 'node:fs';
import { findSourceMap, SourceMap, type SourceMapping } from 'node:module';
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Frame, isApplicationFrame, pathOf } from './frames.js';

// Reading happens on the loop that is being measured, so it is bounded, and done once.
const LARGEST_FILE = 32 * 1024 * 1024;
const MOST_SCRIPTS = 256;
const MOST_POSITIONS = 4096;
const NAME_SEARCH_CHARACTERS = 50_000;

/** For a line known without a column, whose last mapping then stands for it. */
export const END_OF_LINE = 2 ** 30;

interface MappedScript {
  map: SourceMap;
  base: URL;
  /** The generated code, where it is on disk. */
  lines: string[];
}

const scripts = new Map<string, MappedScript | null>();
const positions = new Map<string, Frame>();

function cached<Value>(cache: Map<string, Value>, limit: number, key: string, make: () => Value): Value {
  const value = cache.has(key) ? (cache.get(key) as Value) : make();
  // Inserting again keeps the least recently used first.
  cache.delete(key);
  cache.set(key, value);
  if (cache.size > limit) cache.delete(cache.keys().next().value as string);
  return value;
}

/** Throws for anything but a regular file of a bearable size: a pipe would block the reader. */
export function readSource(file: string | URL): string {
  const stats = statSync(file);
  if (!stats.isFile() || stats.size > LARGEST_FILE) throw new Error(`${file} is not a source file`);
  return new TextDecoder().decode(readFileSync(file));
}

export function splitLines(text: string): string[] {
  return text.split(/\r\n|[\n\r\u2028\u2029]/);
}

function loadScript(script: string): MappedScript | null {
  const path = pathOf(script);
  if (!isAbsolute(path)) return null;
  const url = pathToFileURL(path);
  try {
    const code = readSource(path);
    const link = /^sourceMappingURL=(.+?)\s*(\*\/)?\s*$/m.exec(
      code.slice(code.lastIndexOf('sourceMappingURL=')),
    )?.[1];
    // A loader such as tsx compiles in memory, and leaves its map with Node.
    const inMemory = findSourceMap(script);
    if (inMemory) return { map: inMemory, base: url, lines: link ? splitLines(code) : [] };
    if (!link) return null;

    const inline = link.startsWith('data:');
    const base = inline ? url : new URL(link, url);
    const payload = JSON.parse(
      inline ? Buffer.from(link.slice(link.indexOf(',') + 1), 'base64').toString() : readSource(base),
    );
    return {
      map: new SourceMap(payload),
      base: payload.sourceRoot ? new URL(payload.sourceRoot.replace(/\/?$/, '/'), base) : base,
      lines: splitLines(code),
    };
  } catch {
    return null;
  }
}

function mappingAt(
  map: SourceMap,
  line: number,
  column: number,
): (SourceMapping & { name?: string }) | undefined {
  const entry = map.findEntry(line, column) as Partial<SourceMapping>;
  return entry.generatedLine === line && entry.originalSource ? (entry as SourceMapping) : undefined;
}

/** A map names identifiers, not functions, so look back for where this one was given its name. */
function originalName({ map, lines }: MappedScript, frame: Frame): string {
  if (!/^[\w$]+$/.test(frame.function)) return frame.function;
  const name = frame.function.replaceAll('$', '\\$');
  const definition = new RegExp(
    `(?<=function[\\s*]{1,4})${name}\\s*\\(|(?<![\\w$.])${name}\\s*=\\s*(async\\b|function\\b|\\(|[\\w$]+\\s*=>)`,
    'g',
  );
  let budget = NAME_SEARCH_CHARACTERS;
  for (let line = Math.min(frame.line, lines.length) - 1; line >= 0 && budget > 0; line--) {
    // On entry to an arrow function the position is at its parameters, which the pattern needs.
    const end = Math.min(lines[line].length, line === frame.line - 1 ? frame.column + 8 : Infinity);
    const start = Math.max(0, end - budget);
    const match = [...lines[line].slice(start, end).matchAll(definition)].at(-1);
    if (match) {
      const entry = mappingAt(map, line, start + match.index);
      return (entry?.generatedColumn === start + match.index && entry.name) || frame.function;
    }
    budget -= end - start + 1;
  }
  return frame.function;
}

function resolve(frame: Frame): Frame {
  const script = cached(scripts, MOST_SCRIPTS, frame.file, () => loadScript(frame.file));
  const entry = script && mappingAt(script.map, frame.line - 1, frame.column - 1);
  const lineOnly = frame.column === END_OF_LINE;
  if (!entry) return { ...frame, file: pathOf(frame.file), column: lineOnly ? 1 : frame.column };
  const source = entry.originalSource;
  const isUrl = /^[a-z][\w+.-]+:/i.test(source);
  return {
    function: originalName(script, frame),
    file: isAbsolute(source)
      ? source
      : pathOf(isUrl ? source : new URL(source.replace(/[#?]/g, encodeURIComponent), script.base).href),
    line: entry.originalLine + 1,
    column: lineOnly ? 1 : entry.originalColumn + 1,
  };
}

/** The frame in its original source. A missing or broken map gives the generated position. */
export function originalFrame(frame: Frame): Frame {
  if (!isApplicationFrame(frame)) return frame;
  const key = `${frame.file}\0${frame.line}:${frame.column}\0${frame.function}`;
  return { ...cached(positions, MOST_POSITIONS, key, () => resolve(frame)) };
}
