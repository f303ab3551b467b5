import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { functionKey } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { FlameNode } from '../model/run.js';

/** `blameOf` words it. */
export interface TopFunction {
  /** The user's own function; null for time in which none was on the stack. */
  caller: Frame | null;
  /** The function that had the most of that time. It is Node's only if nothing else was on the stack. */
  culprit: Frame;
  time: number;
}

/**
 * Divides a flame graph's time among functions, most first. As with stalls, time in Node or in a
 * library counts for the innermost function of the user's own.
 */
export function topFunctions(flame: FlameNode): TopFunction[] {
  const groups = new Map<string, Map<string, TopFunction>>();

  function visit({ frame, time, children }: FlameNode, outer: Frame | null, library: Frame | null): void {
    const caller = isOwnFrame(frame) ? frame : outer;
    const innermost = isApplicationFrame(frame) ? frame : library;
    for (const child of children) visit(child, caller, innermost);
    const selfTime = time - sum(children, (child) => child.time);
    if (selfTime < 0.001) return;
    const culprit = innermost ?? frame;
    const [groupKey, key] = [caller ?? culprit, culprit].map(functionKey);
    const group = groups.get(groupKey) ?? new Map<string, TopFunction>();
    group.set(key, { caller, culprit, time: selfTime + (group.get(key)?.time ?? 0) });
    groups.set(groupKey, group);
  }

  for (const child of flame.children) visit(child, null, null);
  const byTime = (a: TopFunction, b: TopFunction): number => b.time - a.time;
  return Array.from(groups.values(), (group) => {
    const parts = [...group.values()].sort(byTime);
    return { ...parts[0], time: sum(parts, ({ time }) => time) };
  }).sort(byTime);
}
