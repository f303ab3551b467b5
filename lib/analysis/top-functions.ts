import { byFunction, type CallNode, LEAST_TIME, selfTimeOf } from '../model/call-tree.js';
import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { functionKey } from '../model/names.js';
import { sum } from '../model/numbers.js';

/** `blameOf` words it. */
export interface TopFunction {
  /** The user's own function; null for time in which none was on the stack. */
  caller: Frame | null;
  /** The function that had the most of that time. It is Node's only if nothing else was on the stack. */
  culprit: Frame;
  time: number;
}

/**
 * Divides a call tree's time among functions, most first. As with stalls, time in Node or in a
 * library counts for the innermost function of the user's own.
 */
export function topFunctions(tree: CallNode): TopFunction[] {
  const groups = new Map<string, Map<string, TopFunction>>();

  function visit(node: CallNode, outer: Frame | null, library: Frame | null): void {
    const { frame, children } = node;
    const caller = isOwnFrame(frame) ? frame : outer;
    const innermost = isApplicationFrame(frame) ? frame : library;
    for (const child of children) visit(child, caller, innermost);
    const selfTime = selfTimeOf(node);
    if (selfTime < LEAST_TIME) return;
    const culprit = innermost ?? frame;
    const [groupKey, key] = [caller ?? culprit, culprit].map(functionKey);
    const group = groups.get(groupKey) ?? new Map<string, TopFunction>();
    group.set(key, { caller, culprit, time: selfTime + (group.get(key)?.time ?? 0) });
    groups.set(groupKey, group);
  }

  for (const child of byFunction(tree).children) visit(child, null, null);
  const byTime = (a: TopFunction, b: TopFunction): number => b.time - a.time;
  return Array.from(groups.values(), (group) => {
    const parts = [...group.values()].sort(byTime);
    return { ...parts[0], time: sum(parts, ({ time }) => time) };
  }).sort(byTime);
}
