import { isModuleLoader } from '../../analysis/loading.js';
import type { Frame } from '../../model/frame.js';
import type { FlameNode } from '../../model/run.js';
import type { SampledStall } from './stall-records.js';

const MOST_NODES = 50_000;

function placeholder(name: string): Frame {
  return { function: name, file: '', line: 0, column: 0 };
}

const MODULE_LOADER = placeholder('(module loader)');

/** Each `require` is half a dozen of Node's frames, which would bury the rest. */
function withLoaderFolded(stack: readonly Frame[]): Frame[] {
  return stack
    .map((frame) => (isModuleLoader(frame) ? MODULE_LOADER : frame))
    .filter((frame, index, all) => frame !== MODULE_LOADER || all[index - 1] !== frame);
}

/** Adds up the stacks of all stalls. Past its size limit, new callees count as their caller. */
export class Flame {
  readonly root: FlameNode = { frame: placeholder('all stalls'), time: 0, children: [] };
  readonly #children = new Map<FlameNode, Map<string, FlameNode>>();
  #size = 0;

  add({ stall, samples }: SampledStall): void {
    let left = stall.duration;
    for (const { duration, stack } of samples) {
      if (stack.length === 0) continue;
      this.#addStack(withLoaderFolded(stack), Math.min(duration, left));
      left = Math.max(0, left - duration);
    }
    const reason = samples.length === 0 && stall.diagnosis !== 'cpu' ? stall.diagnosis : 'no stack';
    if (left > 0.001) this.#addStack([placeholder(`(${reason})`)], left);
  }

  #addStack(stack: readonly Frame[], time: number): void {
    let node: FlameNode | undefined = this.root;
    for (let depth = stack.length - 1; node; depth--) {
      node.time += time;
      node = depth >= 0 ? this.#child(node, stack[depth]) : undefined;
    }
  }

  #child(parent: FlameNode, frame: Frame): FlameNode | undefined {
    const key = `${frame.file}\0${frame.function || frame.line}`;
    const known = this.#children.get(parent)?.get(key);
    if (known || this.#size === MOST_NODES) return known;
    const child: FlameNode = { frame, time: 0, children: [] };
    parent.children.push(child);
    this.#children.set(parent, (this.#children.get(parent) ?? new Map()).set(key, child));
    this.#size++;
    return child;
  }
}
