import { readFileSync, statSync } from 'node:fs';
import { findSourceMap, SourceMap, type SourceMapping } from 'node:module';
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Frame, isApplicationFrame, LINE_BREAK, pathOf } from '../model/frame.js';
import { cache } from './cache.js';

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

const scripts = cache<MappedScript | null>(MOST_SCRIPTS);
const sourceLines = cache<string>(MOST_SCRIPTS);
const positions = cache<Frame>(MOST_POSITIONS);

/** Throws for anything but a regular file of a bearable size: a pipe would block the reader. */
export function readSource(file: string | URL): string {
  const stats = statSync(file);
  if (!stats.isFile() || stats.size > LARGEST_FILE) throw new Error(`${file} is not a source file`);
  return new TextDecoder().decode(readFileSync(file));
}

export function splitLines(text: string): string[] {
  return text.split(LINE_BREAK);
}

/** The text of a frame's line as it is on disk, or nothing. */
export function sourceLine({ file, line }: Frame): string {
  return sourceLines(`${file}:${line}`, () => {
    try {
      // A copy, because a slice would keep the whole file in memory.
      return structuredClone(splitLines(readSource(pathOf(file)))[line - 1] ?? '');
    } catch {
      return '';
    }
  });
}

function readDataUrl(url: string): string {
  const data = url.slice(url.indexOf(',') + 1);
  return /^[^,]*;base64,/.test(url) ? Buffer.from(data, 'base64').toString() : decodeURIComponent(data);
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
    const payload = JSON.parse(inline ? readDataUrl(link) : readSource(base));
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
  return entry.generatedLine === line && typeof entry.originalSource === 'string'
    ? (entry as SourceMapping)
    : undefined;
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

/** A map's sources are URLs by its specification, and plain paths in practice. */
function sourceFile(source: string, base: URL): string | undefined {
  if (isAbsolute(source)) return source;
  if (/^[a-z][\w+.-]+:/i.test(source)) return pathOf(source);
  const relative = source.replace(/[#?]|%(?![\da-f]{2})/gi, encodeURIComponent);
  // A root such as "webpack:app" is one that no URL can be resolved against.
  return URL.canParse(relative, base.href) ? pathOf(new URL(relative, base).href) : undefined;
}

function resolve(frame: Frame): Frame {
  const script = scripts(frame.file, () => loadScript(frame.file));
  const entry = script && mappingAt(script.map, frame.line - 1, frame.column - 1);
  const file = entry && sourceFile(entry.originalSource, script.base);
  const lineOnly = frame.column === END_OF_LINE;
  if (!file) return { ...frame, file: pathOf(frame.file), column: lineOnly ? 1 : frame.column };
  return {
    function: originalName(script, frame),
    file,
    line: entry.originalLine + 1,
    column: lineOnly ? 1 : entry.originalColumn + 1,
  };
}

/** The frame in its original source. A missing or broken map gives the generated position. */
export function originalFrame(frame: Frame): Frame {
  if (!isApplicationFrame(frame)) return frame;
  const key = `${frame.file}\0${frame.line}:${frame.column}\0${frame.function}`;
  return { ...positions(key, () => resolve(frame)) };
}
