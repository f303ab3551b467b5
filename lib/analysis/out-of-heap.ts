// What is known of a thread that ran out of heap.
import { formatBytes, formatDuration, formatFrame, printable } from '../model/format.js';
import { isOwnFrame } from '../model/frame.js';
import { routeOf } from '../model/names.js';
import type { RequestContext, Stall } from '../model/stall.js';
import type { FullHeap, OutOfHeap } from '../model/usage.js';

/** With less of the heap than this, the last stretch may only have been the last straw. */
const LEAST_SUDDEN_SHARE = 1 / 4;

/** `stall` is the thread's last busy stretch. */
export function outOfHeapIn(stall: Stall<RequestContext>, heap: FullHeap): OutOfHeap {
  const sudden = heap.used - heap.before >= heap.used * LEAST_SUDDEN_SHARE;
  const last = stall.samples.findLast(({ stack }) => stack.length > 0)?.stack ?? [];
  const stack = sudden && stall.culprit ? stall.stack : last;
  const own = stack.filter(isOwnFrame);
  const caller =
    own.find((frame) => frame.function) ??
    own[0] ??
    stack.find(({ file }) => file !== '' && !file.startsWith('node:')) ??
    null;
  return { ...heap, sudden, duration: stall.duration, caller, stack, context: stall.context };
}

/** Follows a sentence which says that it ran out of heap. */
export function describeGrowth({ sudden, used, before, duration, caller, context }: OutOfHeap): string {
  const route = routeOf(context);
  const running = caller && `${formatFrame(caller)} was running${route ? ` for ${printable(route)}` : ''}`;
  if (sudden) {
    const growth = `from ${formatBytes(before)} to ${formatBytes(used)} in ${formatDuration(duration)}`;
    return `The heap grew ${growth} without a turn of the loop${running ? `, while ${running}` : ''}.`;
  }
  const held = `The heap already held ${formatBytes(before)} before the last turn of the loop.`;
  return running ? `${held} At the end ${running}, which need not be what filled it.` : held;
}
