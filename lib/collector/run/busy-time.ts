import { activityOf } from '../../analysis/activity.js';
import { holds } from '../../analysis/blocks.js';
import { weightOf } from '../../analysis/culprit-totals.js';
import { ownTimeOf } from '../../analysis/diagnosis.js';
import type { CodeFrame, CodeSample } from '../../analysis/samples.js';
import { type Share, shareOf, sharesOfStall } from '../../analysis/share-out.js';
import {
  type CallFrame,
  type CallNode,
  CallTree,
  forEachStack,
  GARBAGE_COLLECTOR,
  LEAST_TIME,
  PAUSED,
  placeholder,
  UNKNOWN,
  WAITING_FOR_CPU,
} from '../../model/call-tree.js';
import { type Frame, isLoopscopeFrame, isOwnFrame, pathOf } from '../../model/frame.js';
import { keyOfPlace } from '../../model/frame-table.js';
import { packageOf, routeOf } from '../../model/names.js';
import { sum } from '../../model/numbers.js';
import { LIMITS, type ThreadResult } from '../../model/run.js';
import type { BusyRow, StallRecord } from '../../model/summary.js';

// Where a router has no patterns, each path is a route.
const MOST_ROUTES = 1000;
const OTHER_ROUTES = '(other routes)';
const LOOPSCOPE = placeholder('(loopscope)');

/** Time in long blocks is measured by the clocks. The rest is estimated from the number of samples. */
type Source = 'measured' | 'estimated';

/** Divides all of a thread's busy time by stack and by route. A block counts the same here as in its culprit. */
export class BusyTime {
  readonly #busy = new CallTree('all busy time', LIMITS.treeBytes);
  readonly #stalls = new CallTree('all stalls', LIMITS.treeBytes);
  readonly #routes = new Map<string, Record<Source, BusyRow>>();
  readonly #estimated = new Map<CallNode, number>();
  /** In stalls: within long blocks, and around them. */
  readonly #cpuWait = { inBlocks: 0, inRest: 0 };
  readonly #gcTime = { measured: 0, estimated: 0 };
  /** The frames that stalls have shown, by their places. */
  readonly #located = new Map<string, CallFrame>();
  /** A block's samples come twice, with its stall and in a profile. Whichever comes first counts. */
  #countedBlocks: { start: number; duration: number }[] = [];
  #profiledUntil = -Infinity;

  /** Returns the node of each sample. */
  addProfile(samples: readonly CodeSample[]): CallNode[] {
    const blocks = this.#countedBlocks;
    const nodes = samples.map((sample) => {
      const isCounted = blocks.some((block) => holds(block, sample.time));
      this.#profiledUntil = Math.max(this.#profiledUntil, sample.time);
      const share = shareOf(isCounted ? { ...sample, weight: 0 } : sample);
      return this.#add(share, stackOf(share), 'estimated');
    });
    this.#countedBlocks = blocks.filter(({ start, duration }) => start + duration >= this.#profiledUntil);
    return nodes;
  }

  /** `wasBusy` is false for a pause of the process while its loop waited. Its busy time counts `busyScale` times. */
  addStall(
    stall: StallRecord,
    samples: readonly CodeSample[],
    threshold: number,
    wasBusy: boolean,
    busyScale = 1,
  ): void {
    // A shorter block may have met no sample. Only a count of the samples is fair to all such time.
    const blocks = stall.blocks.filter((block) => ownTimeOf(block) >= threshold / 2);
    const { ofBlocks, ofRest } = sharesOfStall(stall, blocks, samples);
    const isNew = this.#profiledUntil <= stall.start;
    if (isNew) this.#countedBlocks.push(...blocks.map(({ start, duration }) => ({ start, duration })));
    const measured = new Set(ofBlocks);
    for (const share of [...ofBlocks, ...ofRest]) {
      const stack = stackOf(share);
      this.#stalls.add(stack, share.time * weightOf(stall).time);
      const isCpuWait = share.pause === WAITING_FOR_CPU;
      if (isCpuWait) this.#cpuWait[measured.has(share) ? 'inBlocks' : 'inRest'] += share.time;
      const counts = share.pause === PAUSED || (measured.has(share) && (isNew || isCpuWait));
      if (wasBusy && counts) this.#add({ ...share, time: share.time * busyScale }, stack, 'measured');
      for (const frame of stack.filter(isOwnFrame)) this.#located.set(keyOfPlace(frame), frame);
    }
  }

  /** With the start of its function, if a stall has shown that. */
  locate(frame: Frame): CallFrame {
    return this.#located.get(keyOfPlace(frame)) ?? frame;
  }

  /** Makes the tree add up to `busyTime`. The three times come from the counters, and the share is the machine's. */
  result(
    busyTime: number,
    gcTime: number,
    runQueueTime: number,
    stolenShare = 0,
  ): Pick<ThreadResult, 'busyTree' | 'stallTree' | 'routes'> {
    const { root } = this.#busy;
    const { inBlocks, inRest } = this.#cpuWait;
    const left = (): number => busyTime - inRest - root.time;
    const estimated = sum([...this.#estimated.values()], (time) => time);
    const stolen = stolenShare * Math.max(0, left() + estimated);
    const kept = left() < 0 && estimated > 0 ? Math.max(0, 1 + left() / estimated) : 1;
    this.#reduceEstimates(root, 1 - kept);
    this.#addAtRoot(
      GARBAGE_COLLECTOR,
      Math.min(left(), gcTime - this.#gcTime.measured - this.#gcTime.estimated * kept),
    );
    // Both counts include waits on waking, which are no busy time, so they are only a limit.
    const cpuWait = Math.min(
      busyTime - root.time,
      inRest + Math.max(0, Math.min(left(), stolen + Math.max(0, runQueueTime - inBlocks - inRest))),
    );
    const waitShare = estimated > 0 ? Math.max(0, cpuWait) / estimated : 0;
    this.#spreadCpuWait(waitShare);
    if (estimated === 0) this.#addAtRoot(WAITING_FOR_CPU, cpuWait);
    this.#addAtRoot(UNKNOWN, busyTime - root.time);
    const routes = Array.from(this.#routes, ([route, { measured, estimated }]) => ({
      route,
      time: measured.time + estimated.time * kept,
      total: measured.total + estimated.total * (kept + waitShare),
    }));
    return {
      busyTree: root,
      stallTree: this.#stalls.root,
      routes: routes.sort((a, b) => b.time - a.time).slice(0, LIMITS.rowsOfBusyTime),
    };
  }

  #add({ time, sample, pause }: Share, stack: CallFrame[], source: Source): CallNode {
    const node = this.#busy.add(stack, time);
    if (source === 'estimated') this.#estimated.set(node, time + (this.#estimated.get(node) ?? 0));
    if (pause === GARBAGE_COLLECTOR) this.#gcTime[source] += time;
    const route = routeOf(sample?.context?.store);
    if (route !== null && time > 0) {
      const key = this.#routes.has(route) || this.#routes.size < MOST_ROUTES ? route : OTHER_ROUTES;
      const rows = this.#routes.get(key) ?? {
        measured: { time: 0, total: 0 },
        estimated: { time: 0, total: 0 },
      };
      rows[source].total += time;
      if (!pause) rows[source].time += time;
      this.#routes.set(key, rows);
    }
    return node;
  }

  #addAtRoot(frame: CallFrame, time: number): void {
    if (time >= LEAST_TIME) this.#busy.add([frame], time);
  }

  /** The kernel takes the CPU from code in proportion to how much of it that code uses. */
  #spreadCpuWait(share: number): void {
    const waits: [CallFrame[], number][] = [];
    forEachStack(this.#busy.root, (stack, _, node) => {
      const code = stack.slice(stack[0].file === '' ? 1 : 0);
      waits.push([[WAITING_FOR_CPU, ...code], share * (this.#estimated.get(node) ?? 0)]);
    });
    for (const [stack, time] of waits) if (time >= LEAST_TIME) this.#busy.add(stack, time);
  }

  /** Returns the time that the node lost. */
  #reduceEstimates(node: CallNode, share: number): number {
    const ofCallees = sum(node.children, (child) => this.#reduceEstimates(child, share));
    const lost = ofCallees + share * (this.#estimated.get(node) ?? 0);
    node.time -= lost;
    return lost;
  }
}

/** A package's source map can name files outside it, which would pass for the user's. Its frames stay put. */
function callFrameOf({ original, file, line, column, functionStart, placed }: CodeFrame): CallFrame {
  const compiled = { function: original.function, file: pathOf(file), line, column };
  const frame = packageOf(file) && !packageOf(original.file) ? compiled : original;
  return { ...frame, start: functionStart, isMoved: frame.file !== compiled.file, placed };
}

/** The samples of a record share their frames. */
const callFrames = new WeakMap<CodeFrame, CallFrame>();

function rememberedCallFrameOf(frame: CodeFrame): CallFrame {
  const known = callFrames.get(frame) ?? callFrameOf(frame);
  callFrames.set(frame, known);
  return known;
}

/** Ends in what Node was doing. Our own frames mostly pass a call on, and are left out. One that ran itself gets a name of its own. */
function stackOf({ sample, pause }: Share): CallFrame[] {
  const all = sample?.stack.map(rememberedCallFrameOf) ?? [];
  const frames = all.filter((frame) => !isLoopscopeFrame(frame));
  const activity = sample && activityOf(sample);
  const isOurs = all.length > 0 && isLoopscopeFrame(all[0]);
  const leaf = pause ?? (isOurs ? LOOPSCOPE : activity && placeholder(`(${activity})`));
  if (leaf) return [leaf, ...frames];
  return frames.length > 0 ? frames : [UNKNOWN];
}
