import { byFunction, type CallNode, LEAST_TIME, selfTimeOf } from '../model/call-tree.js';
import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { blameOf, functionKey } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { TopFunction } from '../model/summary.js';

type Part = Omit<TopFunction, 'name'>;

/**
 * Divides a call tree's time among functions, most first. As with stalls, time in Node or in a
 * library counts for the innermost function of the user's own.
 */
export function topFunctions(tree: CallNode, directory: string): TopFunction[] {
  const groups = new Map<string, Map<string, Part>>();

  function visit(node: CallNode, outer: Frame | null, library: Frame | null): void {
    const { frame, children } = node;
    const caller = isOwnFrame(frame) ? frame : outer;
    const innermost = isApplicationFrame(frame) ? frame : library;
    for (const child of children) visit(child, caller, innermost);
    const selfTime = selfTimeOf(node);
    if (selfTime < LEAST_TIME) return;
    const culprit = innermost ?? frame;
    const [groupKey, key] = [caller ?? culprit, culprit].map(functionKey);
    const group = groups.get(groupKey) ?? new Map<string, Part>();
    group.set(key, { caller, culprit, time: selfTime + (group.get(key)?.time ?? 0) });
    groups.set(groupKey, group);
  }

  for (const child of byFunction(tree).children) visit(child, null, null);
  const byTime = (a: Part, b: Part): number => b.time - a.time;
  return Array.from(groups.values(), (group) => {
    const parts = [...group.values()].sort(byTime);
    return {
      name: blameOf(parts[0], directory) as string,
      ...parts[0],
      time: sum(parts, ({ time }) => time),
    };
  }).sort(byTime);
}
