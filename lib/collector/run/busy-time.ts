import type { CodeSample } from '../../analysis/samples.js';
import { routeOf } from '../../model/names.js';
import type { FlameNode, ThreadResult } from '../../model/run.js';
import { Flame } from './flame.js';
import { originalOf } from './originals.js';

// Where a router has no patterns, each path is a route.
const MOST_ROUTES = 1000;
const OTHER_ROUTES = '(other routes)';

function scaled({ frame, time, children }: FlameNode, scale: number): FlameNode {
  return { frame, time: time * scale, children: children.map((child) => scaled(child, scale)) };
}

/** Divides all of a thread's busy time by stack and by route. */
export class BusyTime {
  readonly #flame = new Flame('all busy time');
  readonly #routes = new Map<string, number>();

  add({ stack, weight, context }: CodeSample): void {
    this.#flame.add(stack.map(originalOf), weight);
    const route = routeOf(context?.store);
    if (route === null) return;
    const key = this.#routes.has(route) || this.#routes.size < MOST_ROUTES ? route : OTHER_ROUTES;
    this.#routes.set(key, weight + (this.#routes.get(key) ?? 0));
  }

  /** The samples are an estimate, and `busyTime` is the measured whole. */
  result(busyTime: number): Pick<ThreadResult, 'busyFlame' | 'routes'> {
    this.#flame.fillUpTo(busyTime, 'waiting for a CPU, or no stack');
    const { root } = this.#flame;
    const scale = root.time > busyTime ? busyTime / root.time : 1;
    const routes = Array.from(this.#routes, ([route, time]) => ({ route, time: time * scale }));
    return { busyFlame: scaled(root, scale), routes: routes.sort((a, b) => b.time - a.time) };
  }
}
