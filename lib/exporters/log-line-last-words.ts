// The log line in which a process says how the one before it ended.
import { isNearLimit } from '../analysis/memory-limit.js';
import { describeGrowth } from '../analysis/out-of-heap.js';
import { byName } from '../model/counters.js';
import { formatBytes, formatDuration, formatFrame, printable } from '../model/format.js';
import { describeEvent, type ProcessEvent } from '../model/history.js';
import { routeOf } from '../model/names.js';
import type { StallRecord } from '../model/summary.js';
import { type OutOfHeap, SIZES, type Sizes } from '../model/usage.js';
import { logLine } from './log-line.js';
import { shortStack } from './log-line-incidents.js';

/** Its type is `lost` if its history only breaks off, as when its container was removed. */
export interface LastWords extends ProcessEvent {
  /** The one that it never came out of. */
  stall: StallRecord | undefined;
  outOfHeap: OutOfHeap | undefined;
  sizes: Sizes | undefined;
}

function describeEnding({ at, stall, outOfHeap, sizes, ...event }: LastWords): string {
  const when = `at ${new Date(at).toISOString()}`;
  if (outOfHeap) return `ran out of heap ${when}. ${describeGrowth(outOfHeap).slice(0, -1)}`;
  const frame = stall?.caller ?? stall?.culprit;
  const route = stall && routeOf(stall.context);
  return [
    `${describeEvent(event)} ${when}`,
    stall ? `, ${formatDuration(stall.duration)} into a stall` : ', in no stall',
    frame && ` in ${formatFrame(frame)}`,
    route && ` for ${printable(route)}`,
    sizes?.heapLimit && `. Its heap held ${formatBytes(sizes.heapUsed)} of ${formatBytes(sizes.heapLimit)}`,
    sizes?.heapLimit && sizes.resident && `, and ${formatBytes(sizes.resident)} were resident`,
  ]
    .filter(Boolean)
    .join('');
}

/** `pid` is the successor's. */
export function lastWordsLine(words: LastWords, pid: number, history: string): string {
  const { stall, outOfHeap, sizes, containerMemory } = words;
  const code = outOfHeap ?? stall;
  const msg = `The previous process, ${words.pid}, ${describeEnding(words)}`;
  return logLine(code || isNearLimit(containerMemory) ? 'error' : 'info', 'last-words', msg, {
    pid,
    previousPid: words.pid,
    ending: outOfHeap ? 'out-of-heap' : words.type,
    signal: words.signal,
    endedAt: Math.round(words.at),
    ...(code && {
      caller: code.caller,
      context: code.context,
      duration: code.duration,
      stack: shortStack(code.stack),
    }),
    memory: sizes && byName(SIZES, (name) => sizes[name]),
    containerMemory,
    history,
  });
}
