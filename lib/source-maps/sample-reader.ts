// Unpacks the samples of a record into frames that can find their original source.
import type { CodeFrame, CodeSample } from '../analysis/samples.js';
import type { Frame, Position } from '../model/frame.js';
import type { RawFrame, RawSamples, RawScript } from '../model/record.js';
import { Cache } from './cache.js';
import { hasInlineMap, keepInlineMap, type Script } from './script-maps.js';
import { resolveFrame } from './source-maps.js';
import { runLater, runNow, type Work } from './work.js';

const SCRIPT_CACHE_BYTES = 2 * 1024 * 1024;
const SCRIPT_OVERHEAD_BYTES = 200;

/** Of all readers. A script that is forgotten only has its map looked for again. */
const scripts = new Cache<Script>(SCRIPT_CACHE_BYTES);
let readers = 0;

class MappedFrame implements CodeFrame {
  readonly function: string;
  readonly file: string;
  readonly line: number;
  readonly column: number;
  readonly functionStart: Position | undefined;
  readonly placed: boolean;
  readonly #script: Script | undefined;
  #original: Frame | undefined;

  constructor([name, , line, column, startLine, startColumn]: RawFrame, file: string, script?: Script) {
    this.function = name;
    this.file = file;
    this.line = line || startLine || 1;
    this.column = column || startColumn || 1;
    this.functionStart = startLine > 0 ? { line: startLine, column: startColumn } : undefined;
    // V8 12 gives some of an optimized loop's instructions no position but the function's own.
    this.placed = line > 0 && (line !== startLine || column !== startColumn);
    this.#script = script;
  }

  get original(): Frame {
    return this.#original ?? runNow(this.resolve());
  }

  set original(frame: Frame) {
    this.#original = frame;
  }

  *resolve(): Work<Frame> {
    const { function: name, file, line, column } = this;
    const generated = { function: name, file, line, column };
    this.#original ??= yield* resolveFrame(generated, this.#script, this.functionStart);
    return this.#original;
  }
}

/** Finds the frames' originals without ever holding the loop for long over a source map. */
export function mapInSlices(frames: Iterable<CodeFrame>): Promise<void> {
  function* resolveAll(): Work<void> {
    for (const frame of frames) if (frame instanceof MappedFrame) yield* frame.resolve();
  }
  return runLater(resolveAll());
}

/** Reads the records of one thread. */
export class SampleReader {
  readonly #id = readers++;
  readonly #onMapMissing: (() => void) | undefined;

  /** `onMapMissing` has the thread send its long source maps again. */
  constructor(onMapMissing?: () => void) {
    this.#onMapMissing = onMapMissing;
  }

  /**
   * Samples with one stack get the same array, and equal frames the same object. With `originalOf`,
   * which is given each frame and its index, no frame will look for a source map.
   */
  read(raw: RawSamples, originalOf?: (frame: Frame, index: number) => Frame): CodeSample[] {
    const scripts = originalOf ? [] : this.#scriptsOf(raw);
    const frames = raw.frames.map((each, index) => {
      const frame = new MappedFrame(each, raw.scripts[each[1]].url, scripts[each[1]]);
      if (originalOf) frame.original = originalOf(frame, index);
      return frame;
    });
    const stacks = raw.stacks.map((stack) => stack.map((frame) => frames[frame]));
    const nativeFrames = raw.nativeFrames ?? [];
    const natives = (raw.nativeStacks ?? []).map((stack) => stack.map((frame) => nativeFrames[frame]));
    const contexts = raw.contexts.map((store) => ({ store: store ?? undefined }));
    return raw.samples.map((sample) => ({
      ...sample,
      stack: stacks[sample.stack],
      native: sample.native === undefined ? undefined : natives[sample.native],
      context: sample.context === undefined ? undefined : contexts[sample.context],
    }));
  }

  #scriptsOf(raw: RawSamples): (Script | undefined)[] {
    for (const { sourceMapId, sourceMapUrl } of raw.scripts)
      if (sourceMapId && sourceMapUrl) keepInlineMap(sourceMapId, sourceMapUrl);
    if (raw.scripts.some(({ sourceMapId }) => sourceMapId && !hasInlineMap(sourceMapId)))
      this.#onMapMissing?.();
    return raw.scripts.map((script) => (script.id === 0 ? undefined : this.#script(script)));
  }

  #script({ id, url, sourceMapUrl, sourceMapId }: RawScript): Script {
    const key = `${this.#id} ${id} ${sourceMapId}`;
    const script = scripts.get(key) ?? (sourceMapId ? { url, sourceMapId } : { url, sourceMapUrl });
    scripts.set(key, script, SCRIPT_OVERHEAD_BYTES + url.length + (script.sourceMapUrl?.length ?? 0));
    return script;
  }
}
