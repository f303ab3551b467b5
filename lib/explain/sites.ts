// Finds the line of the script that is scheduling something right now.
import { type Frame, isApplicationFrame } from '../model/frame.js';

const FRAMES_SEARCHED = 40;
const COMPILER = /[\\/]node_modules[\\/](tsx|esbuild)[\\/]/;
const DEPENDENCY = /[\\/]node_modules[\\/]/;
// What lies between a call of setTimeout, nextTick, then or on, and the hook that it triggers.
const SCHEDULER =
  /^node:(internal\/)?(async_hooks|promise_hooks|timers|timers\/promises|process\/task_queues|events)$/;

export interface Site {
  frame: Frame;
  /** False when the line called something else, and Node did the scheduling. */
  direct: boolean;
}

type Call = NodeJS.CallSite & { isAsync(): boolean };

function currentFrames(): Frame[] {
  const { stackTraceLimit, prepareStackTrace } = Error;
  const configure = (limit: number, prepare: unknown): boolean =>
    Reflect.set(Error, 'prepareStackTrace', prepare) && Reflect.set(Error, 'stackTraceLimit', limit);
  // With frozen intrinsics there are no sites, but the script still runs.
  const configured = configure(FRAMES_SEARCHED, (_: Error, calls: unknown) => calls);
  const calls = configured ? (new Error().stack as unknown as Call[]) : [];
  configure(stackTraceLimit, prepareStackTrace);
  // An async frame is a function that awaits this one, and is not running.
  return calls
    .filter((call) => !call.isAsync())
    .map((call) => ({
      function: '',
      file: call.getFileName() ?? '',
      line: call.getLineNumber() ?? 1,
      column: call.getColumnNumber() ?? 1,
    }));
}

export function currentSite(): Site | undefined {
  const frames = currentFrames();
  const callers = frames.filter((frame) => isApplicationFrame(frame) && !COMPILER.test(frame.file));
  if (callers.length === 0) return undefined;
  const between = frames.slice(0, frames.indexOf(callers[0]));
  return {
    frame: callers.find(({ file }) => !DEPENDENCY.test(file)) ?? callers[0],
    direct: between.every(
      ({ file }) => SCHEDULER.test(file) || !(file.startsWith('node:') || COMPILER.test(file)),
    ),
  };
}
