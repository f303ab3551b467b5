// A .cpuprofile, as Chrome's DevTools and speedscope read it.
import type { Profiler } from 'node:inspector';
import { isAbsolute } from 'node:path';
import { pathToFileURL } from 'node:url';
import {
  type CallFrame,
  type CallNode,
  PAUSED,
  placeholder,
  selfTimeOf,
  UNKNOWN,
  WAITING_FOR_CPU,
} from '../model/call-tree.js';
import type { SampleOrder, ThreadResult } from '../model/run.js';

type ProfileNode = Required<Omit<Profiler.ProfileNode, 'deoptReason'>>;

function callFrameOf(frame: CallFrame): ProfileNode['callFrame'] {
  const { line, column } = (!frame.isMoved && frame.start) || frame;
  return {
    functionName: frame.function,
    scriptId: '0',
    url: isAbsolute(frame.file) ? pathToFileURL(frame.file).href : frame.file,
    lineNumber: line - 1,
    columnNumber: column - 1,
  };
}

export function cpuProfileOf({ busyTree, stalls }: ThreadResult, order: SampleOrder): Profiler.Profile {
  const { slots, slotMs } = order;
  const nodes: ProfileNode[] = [];
  const byCallerAndFunction = new Map<string, ProfileNode>();
  const byPosition = new Map<CallNode, ProfileNode>();

  function nodeOf(frame: CallFrame, caller?: ProfileNode): ProfileNode {
    const { line, column } = frame.start ?? frame;
    const key = JSON.stringify([caller?.id, frame.function, frame.file, line, column]);
    let node = byCallerAndFunction.get(key);
    if (!node) {
      node = {
        id: nodes.length + 1,
        callFrame: callFrameOf(frame),
        hitCount: 0,
        children: [],
        positionTicks: [],
      };
      nodes.push(node);
      caller?.children.push(node.id);
      byCallerAndFunction.set(key, node);
    }
    return node;
  }

  function addCallees({ children }: CallNode, caller: ProfileNode): void {
    for (const position of children) {
      const { frame } = position;
      // These come from the clocks, and no sample is of them.
      if (frame === WAITING_FOR_CPU || frame === PAUSED) continue;
      const node = frame === UNKNOWN ? program : nodeOf(frame, caller);
      byPosition.set(position, node);
      const ticks = frame.placed ? Math.round(selfTimeOf(position) / slotMs) : 0;
      const sameLine = node.positionTicks.find(({ line }) => line === frame.line);
      if (sameLine) sameLine.ticks += ticks;
      else if (ticks > 0) node.positionTicks.push({ line: frame.line, ticks });
      addCallees(position, node);
    }
  }

  const root = nodeOf(placeholder('(root)'));
  const [idle, program] = ['(idle)', '(program)'].map((name) => nodeOf(placeholder(name), root));
  addCallees(busyTree, root);
  const samples = slots.map((slot) => ((slot && byPosition.get(slot)) ?? idle).id);
  // A gap within a stall was no wait.
  const slotAt = (instant: number): number => Math.max(0, Math.round((instant - order.start) / slotMs));
  for (const { start, duration } of stalls) {
    for (let slot = slotAt(start); slot < Math.min(samples.length, slotAt(start + duration)); slot++)
      if (samples[slot] === idle.id) samples[slot] = program.id;
  }
  for (const id of samples) nodes[id - 1].hitCount++;
  const startTime = Math.round((order.origin + order.start) * 1000);
  const timeDeltas = samples.map(() => slotMs * 1000);
  return { nodes, startTime, endTime: startTime + samples.length * slotMs * 1000, samples, timeDeltas };
}
