import { OTHER_FUNCTIONS } from '../model/busy-rows.js';
import {
  type CallFrame,
  type CallNode,
  isNoCode,
  keyOfFunction,
  LEAST_TIME,
  placeholder,
  plainFrame,
  selfTimeOf,
} from '../model/call-tree.js';
import { printable } from '../model/format.js';
import { type Frame, isApplicationFrame, isOwnFrame } from '../model/frame.js';
import { keyOfPlace } from '../model/frame-table.js';
import { blameOf, packageOf } from '../model/names.js';
import { sum } from '../model/numbers.js';
import { LIMITS, type ThreadResult } from '../model/run.js';
import type { TopFunction } from '../model/summary.js';
import { heaviest } from './samples.js';

interface Part {
  caller: CallFrame | null;
  culprit: CallFrame;
  time: number;
  /** In garbage collection or waiting for a CPU. */
  heldUp: number;
}

/** The package, or the module of Node's. Empty for a placeholder. */
const homeOf = ({ file }: Frame): string => packageOf(file) ?? file;

/** What time is added up by: the user's own function, or else the package or module that ran. */
export function ownerKey(caller: CallFrame | null, culprit: CallFrame): string {
  return caller ? keyOfFunction(caller) : homeOf(culprit) || culprit.function;
}

const totalOf = ({ time, heldUp }: Part): number => time + heldUp;

/** Names the function that had most of the time. Work that is spread more thinly goes by what it shares. */
function rowOf(parts: Part[], directory: string): TopFunction {
  const hottest = (frameOf: (part: Part) => CallFrame, among: Part[]): Frame =>
    plainFrame(frameOf(heaviest(among, (part) => frameOf(part).line, totalOf)[0]));
  const total = sum(parts, totalOf);
  const ofHome = heaviest(parts, ({ culprit }) => homeOf(culprit), totalOf);
  const ofFunction = heaviest(ofHome, ({ culprit }) => keyOfFunction(culprit), totalOf);
  const caller = parts[0].caller && hottest((part) => part.caller as CallFrame, parts);
  const culprit = hottest((part) => part.culprit, ofFunction);
  const isThin = sum(ofFunction, totalOf) <= sum(ofHome, totalOf) / 2;
  const blamed = { caller, culprit: isThin ? { ...culprit, function: '' } : culprit };
  const name = isThin && !caller ? printable(homeOf(culprit)) : (blameOf(blamed, directory) as string);
  return { name, caller, culprit, time: sum(parts, ({ time }) => time), total };
}

/**
 * Divides a call tree's time into rows that add up to it, most first. As with stalls, time in Node or in a
 * library counts for the innermost function of the user's own. Time that no code used has rows of its own.
 */
export function topFunctions(tree: CallNode, directory: string): TopFunction[] {
  const groups = new Map<string, Part[]>();
  function add(part: Part): void {
    const key = ownerKey(part.caller, part.culprit);
    if (!groups.get(key)?.push(part)) groups.set(key, [part]);
  }

  function visit(node: CallNode, outer: CallFrame | null, library: CallFrame | null): void {
    const { frame, children } = node;
    const caller = isOwnFrame(frame) ? frame : outer;
    const innermost = isApplicationFrame(frame) ? frame : library;
    for (const child of children) visit(child, caller, innermost);
    const time = selfTimeOf(node);
    if (time < LEAST_TIME) return;
    if (isNoCode(frame)) {
      add({ caller: null, culprit: frame, time, heldUp: 0 });
      if (innermost) add({ caller, culprit: innermost, time: 0, heldUp: time });
    } else {
      add({ caller, culprit: innermost ?? frame, time, heldUp: 0 });
    }
  }

  for (const child of tree.children) visit(child, null, null);
  const rows = Array.from(groups.values(), (parts) => rowOf(parts, directory)).sort(
    (a, b) => b.time - a.time,
  );
  const others = rows.filter((row, rank) => rank >= LIMITS.rowsOfBusyTime && !isNoCode(row.culprit));
  if (others.length === 0) return rows;
  const time = sum(others, (row) => row.time);
  const rest = rowOf([{ caller: null, culprit: placeholder(OTHER_FUNCTIONS), time, heldUp: 0 }], directory);
  return [...rows.filter((row, rank) => rank < LIMITS.rowsOfBusyTime || isNoCode(row.culprit)), rest];
}

/** What the rows of `threads` have for the function that `caller` is in. Undefined if none has a row for it. */
export function totalInRows(caller: Frame | null, threads: readonly ThreadResult[]): number | undefined {
  if (!caller) return undefined;
  const rows = threads.flatMap(({ busyTree, topFunctions }) => {
    // Only the tree knows where a function begins.
    const keys = new Map<string, string>();
    const nodes = [busyTree];
    for (const { frame, children } of nodes) {
      if (frame.file === caller.file) keys.set(keyOfPlace(frame), keyOfFunction(frame));
      for (const child of children) nodes.push(child);
    }
    const key = keys.get(keyOfPlace(caller));
    return topFunctions.filter((row) => key && row.caller && keys.get(keyOfPlace(row.caller)) === key);
  });
  return rows.length > 0 ? sum(rows, ({ total }) => total) : undefined;
}
