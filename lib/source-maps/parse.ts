// Indexes a source map's JSON, and keeps what lookups need outside the JavaScript heap.
import { sum } from '../model/numbers.js';
import { elementAt, indexArray, type JsonArray, members, shortString } from './json-bytes.js';
import { indexMappings, type Mappings, rowAt } from './mappings.js';
import { allocate } from './source-files.js';
import type { Work } from './work.js';

const COPY_STEP_BYTES = 64 * 1024;
const MAX_NUMBER_BYTES = 32;
const EMPTY_ARRAY = Buffer.from('[]');

export interface PlainMap {
  mappings: Mappings;
  sources: JsonArray;
  names: JsonArray;
  sourceRoot: string;
  bytes: number;
}

/** A map made of other maps. Each is parsed when a position first falls in it. */
export interface IndexMap {
  sections: JsonArray;
  /** The generated line and column at which each section begins. */
  offsets: Int32Array;
  bytes: number;
}

/** A copy lets go of the rest of the file, most of which is `sourcesContent`. */
function* copyOf(bytes: Buffer): Work<Buffer> {
  const copy = allocate(bytes.length);
  for (let start = 0; start < bytes.length; start += COPY_STEP_BYTES) {
    bytes.copy(copy, start, start, start + COPY_STEP_BYTES);
    yield;
  }
  return copy;
}

function bytesOf(...arrays: ArrayBufferView[]): number {
  return sum(arrays, ({ buffer }) => buffer.byteLength);
}

function* parseSections(json: Buffer): Work<IndexMap> {
  const sections = yield* indexArray(json);
  const offsets = new Int32Array((sections.starts.length - 1) * 2);
  for (let index = 0; index < offsets.length / 2; index++) {
    const { offset = EMPTY_ARRAY } = yield* members(elementAt(sections, index) ?? EMPTY_ARRAY, ['offset']);
    const { line, column } = yield* members(offset, ['line', 'column']);
    offsets[index * 2] = Number(line?.toString('latin1', 0, MAX_NUMBER_BYTES));
    offsets[index * 2 + 1] = Number(column?.toString('latin1', 0, MAX_NUMBER_BYTES));
  }
  return { sections, offsets, bytes: bytesOf(json, sections.starts, offsets) };
}

/** Throws if the map is broken. */
export function* parseMap(json: Buffer): Work<PlainMap | IndexMap> {
  const found = yield* members(json, ['sections', 'mappings', 'sources', 'names', 'sourceRoot']);
  if (found.sections) return yield* parseSections(found.sections);
  if (!found.mappings || !found.sources) throw new SyntaxError('A source map needs mappings and sources');
  const unquoted = found.mappings.subarray(1, found.mappings.lastIndexOf('"'));
  const mappings = yield* indexMappings(yield* copyOf(unquoted));
  const sources = yield* indexArray(yield* copyOf(found.sources));
  const names = yield* indexArray(yield* copyOf(found.names ?? EMPTY_ARRAY));
  return {
    mappings,
    sources,
    names,
    sourceRoot: shortString(found.sourceRoot) ?? '',
    bytes: bytesOf(
      mappings.text,
      mappings.checkpoints,
      sources.json,
      sources.starts,
      names.json,
      names.starts,
    ),
  };
}

/** The section that holds a generated position, and the position within that section. */
export function sectionAt(
  { offsets }: IndexMap,
  line: number,
  column: number,
): { index: number; line: number; column: number } | undefined {
  const index = rowAt(offsets, 2, line, column);
  if (index < 0) return undefined;
  const lineInSection = line - offsets[index * 2];
  return {
    index,
    line: lineInSection,
    column: lineInSection === 0 ? column - offsets[index * 2 + 1] : column,
  };
}

export function* parseSection({ sections }: IndexMap, index: number): Work<PlainMap | IndexMap> {
  const { map = EMPTY_ARRAY } = yield* members(elementAt(sections, index) ?? EMPTY_ARRAY, ['map']);
  return yield* parseMap(map);
}
