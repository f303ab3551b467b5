import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeDirectory } from '../paths.js';

export interface Frame {
  /** Empty for an anonymous function or a script's top level. */
  function: string;
  file: string;
  /** Lines and columns count from 1. */
  line: number;
  column: number;
}

export type Position = Pick<Frame, 'line' | 'column'>;

export const LINE_BREAK = /\r\n|[\n\r\u2028\u2029]/;

const ownDirectory = codeDirectory + sep;

export const isLoopscopeFrame = ({ file }: Pick<Frame, 'file'>): boolean => file.startsWith(ownDirectory);

/** Whether the frame has a source file that belongs neither to Node nor to loopscope. */
export function isApplicationFrame(frame: Pick<Frame, 'file'>): boolean {
  return frame.file !== '' && !/^(node|wasm):/.test(frame.file) && !isLoopscopeFrame(frame);
}

/** Whether the frame is the user's own code: outside Node, loopscope and `node_modules`. */
export function isOwnFrame(frame: Pick<Frame, 'file'>): boolean {
  return isApplicationFrame(frame) && !/(^|[\\/])node_modules[\\/]/.test(frame.file);
}

/** V8 names an ES module by its URL. */
export function pathOf(script: string): string {
  try {
    return script.startsWith('file:') ? fileURLToPath(script) : script;
  } catch {
    return script;
  }
}
