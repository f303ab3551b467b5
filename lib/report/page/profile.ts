import { formatDuration } from '../../model/format.js';
import type { PageThread } from './data.js';
import { button, div, element, section, span } from './dom.js';
import { FlameGraph } from './flame.js';
import { busyBand, routeShares, titled } from './shares.js';
import { styledTitle } from './wording.js';

const FLAMES = { stallTree: 'Time in stalls', busyTree: 'All busy time' };

type FlameName = keyof typeof FLAMES;

/** Where one thread's time went: its top functions and routes, and its two flame graphs. */
export class Profile {
  readonly element: HTMLElement;
  readonly #total = span('muted');
  readonly #tops = div('panels tops');
  readonly #choices: HTMLButtonElement[];
  readonly #graph: FlameGraph;
  #thread!: PageThread;

  constructor() {
    this.#choices = Object.entries(FLAMES).map(([value, label]) =>
      button(label, () => this.#choose(value as FlameName), { value }),
    );
    const choice = element(
      'span',
      { class: 'choice', role: 'group', 'aria-label': 'Flame graph' },
      ...this.#choices,
    );
    this.#graph = new FlameGraph(choice);
    this.element = section('profile', 'Where the time goes', [this.#total], this.#tops, this.#graph.element);
  }

  show(thread: PageThread): void {
    const { topFunctions, routes, busyTree, stallTree } = thread;
    const whole = busyTree.time;
    this.#thread = thread;
    this.element.hidden = whole === 0 && stallTree.time === 0;
    if (this.element.hidden) return;
    this.#total.textContent = `Of ${formatDuration(whole)} of busy time, from samples of the stack.`;
    const rows = topFunctions.map((row) => busyBand(styledTitle(row.name), row, whole, 'longest'));
    this.#tops.replaceChildren(titled('Functions', div('bands', ...rows)), routeShares(routes, whole) || '');
    for (const choice of this.#choices) choice.disabled = thread[choice.value as FlameName].time === 0;
    // The view with more to show: the stalls, unless most of the busy time lies outside them.
    this.#choose(stallTree.time >= whole / 2 ? 'stallTree' : 'busyTree');
  }

  #choose(name: FlameName): void {
    for (const choice of this.#choices) choice.ariaPressed = String(choice.value === name);
    this.#graph.show(this.#thread[name]);
  }
}
