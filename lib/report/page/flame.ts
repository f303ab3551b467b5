import flamegraph, { type Cell } from 'd3-flame-graph';
import { select } from 'd3-selection';
import { formatDuration, formatShare } from '../../model/format.js';
import type { Owner, PageData, PageFlame } from './data.js';
import { element, onKeys, onWidth, section, span, swatch } from './dom.js';
import { nameOf, placeOf } from './wording.js';

const OWNERS: Record<Owner, string> = { program: 'your code', dependency: 'dependencies', node: 'Node' };

type FlameCell = Cell<PageFlame>;

/** Appends itself, since it needs to know its width. */
export function addFlameSection(parent: HTMLElement, { flame, frames }: PageData): void {
  const holder = element('div', {
    class: 'flame',
    tabindex: '0',
    role: 'group',
    'aria-label': 'Flame graph. The arrow keys move between callers and callees, and 0 shows all.',
  });
  const caption = element('output', { class: 'caption' });
  const keys = Object.entries(OWNERS).map(([owner, name]) => span('key', swatch(owner), name));
  const hint = span(
    'muted',
    'Only the time in stalls, callers above callees. Click to zoom, or use ↓ ↑ ← → 0.',
  );
  parent.append(
    section('flame', 'Where the blocking time went', [hint, span('legend', ...keys)], holder, caption),
  );

  const label = ({ data }: FlameCell): string => {
    const frame = frames[data.frame];
    return `${nameOf(frame)} ${placeOf(frame)} — ${formatDuration(data.value)}, ${formatShare(data.value / flame.value)}`;
  };
  const describe = (cell: FlameCell): void => {
    caption.value = label(cell);
  };
  const graph = flamegraph<PageFlame>()
    .width(holder.clientWidth)
    .cellHeight(20)
    .minFrameSize(2)
    .inverted(true)
    .transitionDuration(0)
    .resetHeightOnZoom(true)
    .sort((a, b) => b.data.value - a.data.value)
    .getName(({ data }) => frames[data.frame].function || placeOf(frames[data.frame]).replace(/^.*[\\/]/, ''))
    .setLabelHandler(label)
    .setColorMapper(({ data }) => `var(--${frames[data.frame].owner})`)
    .onHover(describe)
    .onClick((cell) => {
      current = cell;
      describe(cell);
    });
  const selection = select(holder).datum(flame).call(graph);
  // The graph puts its own tree in place of the data.
  const root = selection.datum() as unknown as FlameCell;
  let current = root;
  describe(root);

  const go = (cell: FlameCell | null | undefined): void => graph.zoomTo(cell ?? current);
  const sibling = (step: number): FlameCell | undefined => {
    const siblings = current.parent?.children ?? [];
    return siblings[siblings.indexOf(current) + step];
  };
  onKeys(holder, {
    ArrowDown: () => go(current.children?.[0]),
    ArrowUp: () => go(current.parent),
    ArrowLeft: () => go(sibling(-1)),
    ArrowRight: () => go(sibling(1)),
    0: () => go(root),
  });
  onWidth(holder, (width) => graph.width(width).zoomTo(current));
}
