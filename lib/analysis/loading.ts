// Tells loading modules at start-up from other work, by the stack.
import { type Frame, isApplicationFrame, isBundlerFrame, isOwnFrame } from '../model/frame.js';

const LOADER = /^node:internal\/(modules\/|main\/|bootstrap\/realm$|process\/esm_loader$)/;
const EVENT_SOURCE = /^node:(_http_|net$|internal\/(timers$|http2\/|stream_base_commons$))/;

export function isModuleLoader(frame: Frame): boolean {
  return LOADER.test(frame.file) || isBundlerFrame(frame);
}

/** Nothing then tells the user's modules from the dependencies that are bundled with them. */
const isLoaderWithoutMap = (frame: Frame): boolean =>
  isBundlerFrame(frame) && frame.file.endsWith('runtime.js');

/** The loader, or a dependency that it is evaluating. The user's own code is never just loading. */
function isLoading(stack: readonly Frame[]): boolean {
  if (stack.some(isLoaderWithoutMap)) return true;
  const at = stack.findIndex((frame) => isModuleLoader(frame) || isOwnFrame(frame));
  if (at < 0 || !isModuleLoader(stack[at])) return false;
  // An entry point in node_modules is the program, and nobody has required or imported it.
  const runsEntryPoint =
    stack[at].file.endsWith('cjs/loader') &&
    stack.slice(0, at).some(isApplicationFrame) &&
    !stack.slice(at).some((frame) => isApplicationFrame(frame) || frame.file.endsWith('esm/translators'));
  return !runsEntryPoint;
}

/** It was set off by the entry point, or by a launcher's promises, and not by an event. */
function isStartUp(stack: readonly Frame[]): boolean {
  if (stack.some(({ file }) => EVENT_SOURCE.test(file))) return false;
  const own = stack.findLastIndex(isOwnFrame);
  return own < 0 || stack.slice(own).some(isModuleLoader);
}

export function isLoadingAtStartUp(stack: readonly Frame[]): boolean {
  return isLoading(stack) && isStartUp(stack);
}
