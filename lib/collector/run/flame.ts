import { isModuleLoader } from '../../analysis/loading.js';
import type { Frame } from '../../model/frame.js';
import { functionKey } from '../../model/names.js';
import type { FlameNode } from '../../model/run.js';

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

/** Adds up stacks. Past its size limit, new callees count as their caller. */
export class Flame {
  readonly root: FlameNode;
  readonly #children = new Map<FlameNode, Map<string, FlameNode>>();
  #size = 0;

  constructor(name: string) {
    this.root = { frame: placeholder(name), time: 0, children: [] };
  }

  /** `stack` is innermost first. An empty one is left for `fillUpTo`. */
  add(stack: readonly Frame[], time: number): void {
    if (stack.length > 0) this.#addStack(withLoaderFolded(stack), time);
  }

  /** Gives the time that no stack has to a frame named after the reason. */
  fillUpTo(total: number, reason = 'no stack'): void {
    const left = total - this.root.time;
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
    const key = functionKey(frame);
    const known = this.#children.get(parent)?.get(key);
    if (known || this.#size === MOST_NODES) return known;
    const child: FlameNode = { frame, time: 0, children: [] };
    parent.children.push(child);
    this.#children.set(parent, (this.#children.get(parent) ?? new Map()).set(key, child));
    this.#size++;
    return child;
  }
}
