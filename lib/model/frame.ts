import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeDirectory } from '../paths.js';

export type MapFailure = 'missing' | 'broken' | 'too large' | 'unreadable';

export interface Frame {
  /** Empty for an anonymous function or a script's top level. */
  function: string;
  file: string;
  /** Lines and columns count from 1. */
  line: number;
  column: number;
  /** Its script names a source map that is of no use, so this is its place in the generated code. */
  mapFailure?: MapFailure;
}

export type Position = Pick<Frame, 'line' | 'column'>;

export const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;

const ownDirectory = codeDirectory + sep;

export const isLoopscopeFrame = ({ file }: Pick<Frame, 'file'>): boolean => file.startsWith(ownDirectory);

/** Whether the frame has a source file that belongs neither to Node nor to loopscope. */
export function isApplicationFrame(frame: Pick<Frame, 'file'>): boolean {
  return frame.file !== '' && !/^(node|wasm):/.test(frame.file) && !isLoopscopeFrame(frame);
}

/** The module loader that Turbopack or webpack adds to a build, by its own file or its source map's name for it. */
export const isBundlerFrame = ({ file }: Pick<Frame, 'file'>): boolean =>
  /\[turbopack\]|webpack(-api)?-runtime\.js$|^webpack:.*\/webpack\/(bootstrap|runtime\/)/.test(file);

/** Whether the frame is the user's own code: outside Node, loopscope, `node_modules` and a bundler's loader. */
export function isOwnFrame(frame: Pick<Frame, 'file'>): boolean {
  return (
    isApplicationFrame(frame) && !/(^|[\\/])node_modules[\\/]/.test(frame.file) && !isBundlerFrame(frame)
  );
}

/** V8 names an ES module by its URL. */
export function pathOf(script: string): string {
  try {
    return script.startsWith('file:') ? fileURLToPath(script) : script;
  } catch {
    return script;
  }
}
