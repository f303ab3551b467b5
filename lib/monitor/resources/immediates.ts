// Counts immediates, and samples the lines that make them. Only under `run` and `attach`.
import { clearImmediate, setImmediate } from 'node:timers';
import type { ImmediateTotals } from '../../model/census.js';
import { evenDraw } from '../../model/numbers.js';
import { codeOf } from './code.js';
import { type Origin, originHere } from './origins.js';
import type { Immediate } from './timer-lists.js';

/** Samples grow rarer as the count grows, and end up about this far apart. */
const WIDEST_GAP = 8192;
const SHARE_OF_COUNT = 1 / 8;
const LISTED = 10;
const { apply } = Reflect;

export interface ImmediateCounts {
  totals(): ImmediateTotals[];
  stop(): void;
}

/** An Immediate's constructor calls its `ref`. */
export function countImmediates(): ImmediateCounts {
  const sample = setImmediate(() => {});
  clearImmediate(sample);
  const prototype = Object.getPrototypeOf(sample);
  const original = prototype.ref;
  const runs = new Map<Origin, number>();
  let latest: Origin | undefined;
  let [count, counted, nextSample, samples] = [0, 0, 1, 0];

  function settle(): void {
    if (latest) runs.set(latest, (runs.get(latest) ?? 0) + count - counted);
    counted = count;
  }

  function takeSample(immediate: Immediate): void {
    try {
      nextSample = count + Math.min(WIDEST_GAP, count * SHARE_OF_COUNT) * (0.5 + evenDraw(++samples));
      latest = originHere('immediate', codeOf(immediate._onImmediate));
      settle();
    } catch {
      // The program has broken a built-in.
      nextSample = Infinity;
    }
  }

  function ref(this: Immediate): unknown {
    if (++count >= nextSample) takeSample(this);
    return apply(original, this, []);
  }

  Reflect.set(prototype, 'ref', ref);
  return {
    totals() {
      settle();
      return Array.from(runs, ([{ code, place }, runs]) => ({ name: code.name, place, runs }))
        .sort((a, b) => b.runs - a.runs)
        .slice(0, LISTED);
    },
    stop() {
      nextSample = Infinity;
      if (prototype.ref === ref) Reflect.set(prototype, 'ref', original);
    },
  };
}
