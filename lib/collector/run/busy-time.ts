import { activityOf } from '../../analysis/activity.js';
import { addTimes, weightOf } from '../../analysis/culprit-totals.js';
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
import { holds, type Span } from '../../model/span.js';
import type { BusyRow, StallRecord } from '../../model/summary.js';
import { type Estimate, noEstimate, OffCpu } from './off-cpu.js';

// Where a router has no patterns, each path is a route.
const MOST_ROUTES = 1000;
const OTHER_ROUTES = '(other routes)';
const LOOPSCOPE = placeholder('(loopscope)');
/** A few samples cannot stand for all sleep. Beyond this factor, nobody knows where the thread slept. */
const MOST_SLEEP_CORRECTION = 2;

interface Route {
  measured: BusyRow;
  /** Without and with garbage collection. */
  own: Estimate;
  all: Estimate;
}

const ratio = (part: number, whole: number): number => (whole > 0 ? part / whole : 0);

/**
 * Divides all of a thread's busy time by stack and by route. Time in long blocks is measured by the clocks, and counts
 * the same here as in its culprit. The rest is estimated from the samples.
 */
export class BusyTime {
  readonly #busy = new CallTree('all busy time', LIMITS.treeBytes);
  readonly #stalls = new CallTree('all stalls', LIMITS.treeBytes);
  readonly #routes = new Map<string, Route>();
  readonly #estimated = new Map<CallNode, Estimate>();
  readonly #offCpu = new OffCpu();
  /** In stalls: within long blocks, and around them. */
  readonly #cpuWait = { inBlocks: 0, inRest: 0 };
  readonly #gcTime = { measured: 0, estimated: 0 };
  /** The frames that stalls have shown, by their places. */
  readonly #located = new Map<string, CallFrame>();
  /** A block's samples come twice, with its stall and in a profile. Whichever comes first counts. */
  #countedBlocks: Span[] = [];
  #profiledUntil = -Infinity;

  /** Returns the node of each sample. */
  addProfile(samples: readonly CodeSample[]): CallNode[] {
    const blocks = this.#countedBlocks;
    const nodes = samples.map((sample) => {
      const isCounted = blocks.some((block) => holds(block, sample.time));
      this.#profiledUntil = Math.max(this.#profiledUntil, sample.time);
      const share = shareOf(sample);
      const node = this.#busy.add(stackOf(share), isCounted ? 0 : share.time);
      this.#offCpu.addSample(sample, isCounted ? [] : this.#addEstimate(share, node));
      return node;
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
    if (isNew) this.#offCpu.addStall(stall);
    const measured = new Set(ofBlocks);
    const profileHasWaits = samples.some(({ queued }) => queued);
    for (const share of [...ofBlocks, ...ofRest]) {
      const stack = stackOf(share);
      this.#stalls.add(stack, share.time * weightOf(stall).time);
      const isCpuWait = share.pause === WAITING_FOR_CPU;
      const isInProfile = !isNew && (!isCpuWait || profileHasWaits);
      const counts = share.pause === PAUSED || (measured.has(share) && !isInProfile);
      if (isCpuWait) this.#cpuWait[counts ? 'inBlocks' : 'inRest'] += share.time;
      if (wasBusy && counts) this.#addMeasured({ ...share, time: share.time * busyScale }, stack);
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
    const left = (): number => busyTime - this.#cpuWait.inRest - root.time;
    const sampled = noEstimate();
    for (const each of this.#estimated.values()) addTimes(sampled, each);
    const stolen = stolenShare * Math.max(0, left() + sampled.time);

    const sleepGain = this.#sleepGain(sampled, stolen);
    const kept = this.#shareKept(sampled, sampled.asleep * sleepGain, left());
    const timeOf = (each: Estimate): number => (each.time + each.asleep * sleepGain) * kept;
    this.#correct(root, (each) => timeOf(each) - each.time);
    const unsampledGc = gcTime - this.#gcTime.measured - this.#gcTime.estimated * kept;
    this.#addAtRoot(GARBAGE_COLLECTOR, Math.min(left(), unsampledGc));
    const waitOf = this.#addCpuWait(sampled, this.#cpuWaitWithin(left(), runQueueTime, stolen));
    this.#addAtRoot(UNKNOWN, busyTime - root.time);
    const routes = Array.from(this.#routes, ([route, { measured, own, all }]) => ({
      route,
      time: measured.time + timeOf(own),
      total: measured.total + timeOf(all) + waitOf(all),
    }));
    return {
      busyTree: root,
      stallTree: this.#stalls.root,
      routes: routes.sort((a, b) => b.time - a.time).slice(0, LIMITS.rowsOfBusyTime),
    };
  }

  /** The share by which the samples of sleep fall short of the clocks. Those take what a hypervisor stole for sleep. */
  #sleepGain({ asleep }: Estimate, stolen: number): number {
    const missed = this.#offCpu.missedSleep;
    const scale = 1 + ratio(missed > 0 ? Math.max(0, missed - stolen) : missed, asleep);
    return Math.min(Math.max(scale, 1 / MOST_SLEEP_CORRECTION), MOST_SLEEP_CORRECTION) - 1;
  }

  /** Under 1 if the estimates, with the added sleep and their waits for a CPU, need more time than is `left`. */
  #shareKept({ time, queued }: Estimate, addedSleep: number, left: number): number {
    const surplus = addedSleep + Math.max(0, queued - this.#cpuWait.inRest) - left;
    return Math.max(0, 1 - ratio(Math.max(0, surplus), time + addedSleep));
  }

  /** Outside long blocks. Both counts include waits on waking, which are no busy time, so they are only a limit. */
  #cpuWaitWithin(left: number, runQueueTime: number, stolen: number): number {
    const { inBlocks, inRest } = this.#cpuWait;
    return Math.max(0, inRest + Math.min(left, stolen + Math.max(0, runQueueTime - inBlocks - inRest)));
  }

  #addMeasured({ time, sample, pause }: Share, stack: CallFrame[]): void {
    this.#busy.add(stack, time);
    if (pause === GARBAGE_COLLECTOR) this.#gcTime.measured += time;
    const route = this.#routeOf({ time, sample });
    if (route) addTimes(route.measured, { time: pause ? 0 : time, total: time });
  }

  /** Returns the estimates that it counts in. */
  #addEstimate({ time, sample, pause }: Share, node: CallNode): Estimate[] {
    if (pause === GARBAGE_COLLECTOR) this.#gcTime.estimated += time;
    const ofNode = this.#estimated.get(node) ?? noEstimate();
    this.#estimated.set(node, ofNode);
    const route = this.#routeOf({ time, sample });
    const estimates = route ? [ofNode, route.all, ...(pause ? [] : [route.own])] : [ofNode];
    for (const each of estimates)
      addTimes(each, { time, asleep: sample?.state === 'asleep' ? time : 0, queued: 0 });
    return estimates;
  }

  #routeOf({ time, sample }: Share): Route | undefined {
    const name = routeOf(sample?.context?.store);
    if (name === null || time <= 0) return undefined;
    const key = this.#routes.has(name) || this.#routes.size < MOST_ROUTES ? name : OTHER_ROUTES;
    const route = this.#routes.get(key) ?? {
      measured: { time: 0, total: 0 },
      own: noEstimate(),
      all: noEstimate(),
    };
    this.#routes.set(key, route);
    return route;
  }

  #addAtRoot(frame: CallFrame, time: number): void {
    if (time >= LEAST_TIME) this.#busy.add([frame], time);
  }

  /** Returns each estimate's part of `cpuWait`. Where no sample says otherwise, that goes by how much CPU it used. */
  #addCpuWait(sampled: Estimate, cpuWait: number): (estimate: Estimate) => number {
    const placed = Math.min(cpuWait, sampled.queued);
    const waitOf = ({ queued, time }: Estimate): number =>
      placed * ratio(queued, sampled.queued) + (cpuWait - placed) * ratio(time, sampled.time);
    const waits: [CallFrame[], number][] = [];
    forEachStack(this.#busy.root, (stack, _, node) => {
      const code = stack.slice(stack[0].file === '' ? 1 : 0);
      waits.push([[WAITING_FOR_CPU, ...code], waitOf(this.#estimated.get(node) ?? noEstimate())]);
    });
    for (const [stack, time] of waits) if (time >= LEAST_TIME) this.#busy.add(stack, time);
    if (sampled.time === 0) this.#addAtRoot(WAITING_FOR_CPU, cpuWait);
    return waitOf;
  }

  /** Returns the time that the node gained. */
  #correct(node: CallNode, gainOf: (estimate: Estimate) => number): number {
    const ofCallees = sum(node.children, (child) => this.#correct(child, gainOf));
    const gain = ofCallees + gainOf(this.#estimated.get(node) ?? noEstimate());
    node.time += gain;
    return gain;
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
