// Decides what the steps of a trace mean: which is the script, which are Node's, who was in the way.

import { type Cut, isMicrotask, type Step, type Timeline } from '../model/explanation.js';
import { formatCount, formatDuration } from '../model/format.js';
import type { Resource } from '../model/resources.js';
import { originalFrame } from '../source-maps/source-maps.js';
import type { Remains } from './launch.js';
import { MICROTASKS_TRACED } from './protocol.js';
import { callbackOf, readTrace, type Trace, type Traced } from './steps.js';

/** A callback this slow is shown even if it seems to be Node's: a silent listener may be in it. */
const TOO_SLOW_TO_FOLD = 25;
const SHORTEST_BLOCK = 1;
/** These run mostly for Node's sake, so they are the script's only with evidence. */
const PLUMBING = /^(WRITEWRAP|SHUTDOWNWRAP|FSREQPROMISE|FILEHANDLE.*|HTTP.*|MESSAGEPORT)$/;

function showsScript({ step, ranScript }: Traced): boolean {
  return ranScript === true || step.output.length > 0 || step.error !== undefined;
}

/** A CommonJS top level is the first step. That of an ES module is a promise callback of the loader. */
function findTopLevel(traced: Traced[]): Set<Step> {
  const candidates = traced.filter(
    ({ step, direct }) => step.id === 0 || (step.kind === 'promise' && !step.site && !direct),
  );
  const active = candidates.filter(showsScript);
  const found =
    active.length > 0 ? active : candidates.sort((a, b) => b.step.duration - a.step.duration).slice(0, 1);
  return new Set(found.map(({ step }) => step));
}

function markTopLevel(steps: Step[], topLevel: Set<Step>): void {
  let script: Step | undefined;
  let formerParent: number | null = null;
  for (const step of steps) {
    if (script && topLevel.has(step) && step.error !== undefined && step.output.length === 0) {
      // The loader throws a module's error again, a few promises later.
      script.error = step.error;
      Object.assign(step, { error: undefined, phase: 'main', parent: script.id });
    } else if (topLevel.has(step)) {
      script = step;
      formerParent = step.parent ?? step.id;
      if (step.phase !== 'main') step.ranIn = step.phase;
      Object.assign(step, { kind: 'script', phase: 'main', parent: null });
    } else if (step.kind === 'script') {
      Object.assign(step, { kind: 'other', resource: 'module loader' });
    } else if (script && step.parent === formerParent) {
      Object.assign(step, { phase: 'main', parent: script.id });
    }
  }
}

function markInternal(traced: Traced[]): void {
  for (const each of traced) {
    const { step, direct, handedOn } = each;
    const isIo = step.kind === 'io' || step.kind === 'close';
    const asked = isIo ? step.site !== null && !handedOn && !PLUMBING.test(step.resource ?? '') : direct;
    const slow = step.site !== null && step.duration >= TOO_SLOW_TO_FOLD;
    step.internal = !(asked || slow || showsScript(each) || step.kind === 'script' || step.unfinished);
    if (!step.internal && step.parent !== null) traced[step.parent].step.internal = false;
  }
}

function markBlocker(timer: Step, steps: Step[]): void {
  const due = timer.start - (timer.lateness ?? 0);
  for (let id = timer.id - 1; id >= 0 && steps[id].start + steps[id].duration > due; id--) {
    const { kind, site, start } = steps[id];
    const duration = start + steps[id].duration - Math.max(start, due);
    if (duration >= (timer.blockedBy?.duration ?? SHORTEST_BLOCK))
      timer.blockedBy = { id, kind, site, duration };
  }
}

function describeCut({ reason, waiting }: NonNullable<Trace['cut']>, steps: Step[], limit: number): Cut {
  const flood = steps.findLast((step) => isMicrotask(step) && step.count);
  const note =
    reason === 'starvation' && flood
      ? `The loop is starved by recursive ${flood.kind} callbacks: ${formatCount(MICROTASKS_TRACED + (flood.count ?? 0), 'microtask')} ran in a row, for ${formatDuration(flood.duration)}.`
      : `Cut at the limit of ${formatCount(limit, 'callback')}; --limit allows more.`;
  return { reason, note, waiting: waiting.map(callbackOf) };
}

export function interpret(
  remains: Remains,
  { all, limit }: { all: boolean; limit: number },
): Omit<Timeline, 'script' | 'node'> {
  const { traced, waits, resources, cut } = readTrace(remains);
  const everyStep = traced.map(({ step }) => step);
  markTopLevel(everyStep, findTopLevel(traced));
  markInternal(traced);
  const steps = everyStep.filter((step) => all || !step.internal);
  for (const step of steps) if (step.lateness !== undefined) markBlocker(step, everyStep);
  const isStuck = everyStep.some(({ unfinished }) => unfinished);
  const mapped = (each: Resource): Resource => ({ ...each, place: each.place && originalFrame(each.place) });
  return {
    steps,
    waits,
    folded: everyStep.length - steps.length,
    code: remains.code,
    signal: remains.signal,
    cut: cut
      ? describeCut(cut, everyStep, limit)
      : remains.cut && { ...remains.cut, ...(isStuck ? {} : { resources: resources.map(mapped) }) },
  };
}
