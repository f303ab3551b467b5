import flamegraph, { type Cell } from 'd3-flame-graph';
import { select } from 'd3-selection';
import type { CallNode } from '../../model/call-tree.js';
import { formatCount, formatDuration, formatShare } from '../../model/format.js';
import { sum } from '../../model/numbers.js';
import type { Owner } from './data.js';
import { div, element, onKeys, onWidth, span, swatch } from './dom.js';
import { nameOf, ownerOf, placeOf } from './wording.js';

const OWNERS: Record<Owner, string> = {
  program: 'your code',
  dependency: 'dependencies',
  node: 'Node and native code',
};

/** The graph wants a `value`. It writes its zoom into the data, so it gets a copy. */
type Datum = Omit<CallNode, 'children'> & { value: number; children: Datum[] };
type FlameCell = Cell<Datum>;

const datumOf = (node: CallNode): Datum => ({
  ...node,
  value: node.time,
  children: node.children.map(datumOf),
});

/** A flame graph with its search. It must be on the page before `show`, which needs its width. */
export class FlameGraph {
  readonly element: HTMLElement;
  readonly #holder = element('div', {
    class: 'flame',
    tabindex: '0',
    role: 'group',
    'aria-label': 'Flame graph. The arrow keys move between callers and callees, and 0 shows all.',
  });
  readonly #search = element('input', {
    type: 'search',
    placeholder: 'Find a function or file',
    'aria-label': 'Find a function or file in the flame graph',
  });
  readonly #found = element('output', { class: 'muted', id: 'found' });
  readonly #caption = element('output', { class: 'caption' });
  readonly #graph = flamegraph<Datum>();
  #total = 0;
  #root!: FlameCell;
  #current!: FlameCell;

  constructor(choice: HTMLElement) {
    const keys = Object.entries(OWNERS).map(([owner, name]) => span('key', swatch(owner), name));
    this.element = div(
      '',
      div('controls', choice, this.#search, this.#found),
      div(
        'legend flame-legend',
        ...keys,
        span('muted with-mouse', 'Callers are above callees. Click to zoom, or use ↓ ↑ ← → 0.'),
        span('muted with-touch', 'Callers are above callees. Tap to zoom.'),
      ),
      div('', this.#holder, this.#caption),
    );
    this.#graph
      .cellHeight(20)
      .minFrameSize(2)
      .inverted(true)
      .transitionDuration(0)
      .resetHeightOnZoom(true)
      .sort((a, b) => b.data.time - a.data.time)
      .getName(({ data }) => data.frame.function || placeOf(data.frame).replace(/^.*[\\/]/, ''))
      .setLabelHandler((cell) => this.#label(cell))
      .setColorMapper((cell) => `var(--${this.#matches(cell) ? 'match' : ownerOf(cell.data.frame)})`)
      .onHover((cell) => {
        this.#caption.value = this.#label(cell);
      })
      .onClick((cell) => this.#zoomed(cell));

    const sibling = (step: number): FlameCell | undefined => {
      const siblings = this.#current.parent?.children ?? [];
      return siblings[siblings.indexOf(this.#current) + step];
    };
    onKeys(this.#holder, {
      ArrowDown: () => this.#go(this.#current.children?.[0]),
      ArrowUp: () => this.#go(this.#current.parent),
      ArrowLeft: () => this.#go(sibling(-1)),
      ArrowRight: () => this.#go(sibling(1)),
      0: () => this.#go(this.#root),
    });
    onKeys(this.#search, {
      Enter: () => {
        const matches = this.#outermostMatches();
        this.#go(matches[(matches.indexOf(this.#current) + 1) % matches.length]);
      },
    });
    this.#search.addEventListener('input', () => this.#showMatches());
    onWidth(this.#holder, (width) => this.#graph.width(width).zoomTo(this.#current));
  }

  show(flame: CallNode): void {
    this.#total = flame.time;
    const drawing = div('drawing');
    this.#holder.replaceChildren(drawing);
    // The graph puts its own tree in the data's place.
    const selection = select(drawing).datum(datumOf(flame));
    selection.call(this.#graph.width(this.#holder.clientWidth));
    this.#root = selection.datum() as unknown as FlameCell;
    this.#showMatches();
  }

  #label({ data }: FlameCell): string {
    const frame = data.frame;
    return `${nameOf(frame)} ${placeOf(frame)} — ${this.#describeTime(data.time)}`;
  }

  #describeTime(time: number): string {
    return `${formatDuration(time)}, ${formatShare(time && time / this.#total)}`;
  }

  #matches({ data, parent }: FlameCell): boolean {
    const term = this.#search.value.trim().toLowerCase();
    const frame = data.frame;
    return (
      term !== '' && parent !== null && `${nameOf(frame)} ${placeOf(frame)}`.toLowerCase().includes(term)
    );
  }

  /** Heaviest first. A match under another is left out, so that no time counts twice. */
  #outermostMatches(): FlameCell[] {
    const under = (cell: FlameCell): FlameCell[] =>
      this.#matches(cell) ? [cell] : (cell.children ?? []).flatMap(under);
    return under(this.#root).sort((a, b) => b.data.time - a.data.time);
  }

  #showMatches(): void {
    const matches = this.#outermostMatches();
    const time = this.#describeTime(sum(matches, ({ data }) => data.time));
    const found = `${time}, in ${formatCount(matches.length, 'place')}. Enter goes to the next.`;
    this.#found.value = this.#search.value.trim() && (matches.length > 0 ? found : 'Nothing matches.');
    this.#graph.zoomTo(this.#root);
  }

  #go(cell: FlameCell | null | undefined): void {
    this.#graph.zoomTo(cell ?? this.#current);
    this.#holder.querySelector('.current')?.scrollIntoView({ block: 'nearest' });
  }

  #zoomed(cell: FlameCell): void {
    this.#current = cell;
    this.#caption.value = this.#label(cell);
    select(this.#holder)
      .selectAll('g')
      .classed('current', (each) => each === cell);
  }
}
