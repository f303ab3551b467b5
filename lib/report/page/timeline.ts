import type uPlot from 'uplot';
import { formatDuration, formatShare } from '../../model/format.js';
import { drawLane, type Lane, type Span } from './chart.js';
import type { PageStall, PageTimeline } from './data.js';
import { button, div, element, onKeys, onWidth, span } from './dom.js';
import { theme } from './theme.js';
import { formatInstant } from './wording.js';

const NARROWEST = 10;

function lanesOf({ longestDelay, meanDelay, utilization, phases }: PageTimeline): Lane[] {
  const shares = { format: formatShare, stacked: true };
  return [
    {
      title: 'Delay',
      height: 120,
      format: formatDuration,
      stacked: false,
      series: [
        { name: 'longest', colour: 'longest', values: longestDelay },
        { name: 'mean', colour: 'mean', values: meanDelay },
      ],
    },
    {
      ...shares,
      title: 'Utilization',
      height: 66,
      series: [{ name: 'busy', colour: 'busy', values: utilization }],
    },
    {
      ...shares,
      title: 'Time per phase',
      height: 90,
      series: Object.entries(phases).map(([name, values]) => ({ name, colour: name, values })),
    },
  ];
}

/** Delay, utilization and phases of one thread, on one time axis that zooms. */
export class Timeline {
  readonly element: HTMLElement;
  readonly #lanes = element('div', {
    class: 'lanes',
    tabindex: '0',
    role: 'group',
    'aria-label': 'Timeline. Plus and minus zoom, the arrow keys move, and 0 shows the whole run.',
  });
  readonly #range = element('output', { id: 'range' });
  #plots: uPlot[] = [];
  #whole: Span = [0, 1];
  #shown: Span = [0, 1];

  constructor() {
    const zoomIn = (): void => this.#change(0.5, 0);
    const zoomOut = (): void => this.#change(2, 0);
    const reset = (): void => this.zoomTo(this.#whole);
    onKeys(this.#lanes, {
      '+': zoomIn,
      '=': zoomIn,
      '-': zoomOut,
      0: reset,
      ArrowLeft: () => this.#change(1, -0.25),
      ArrowRight: () => this.#change(1, 0.25),
    });
    this.#lanes.addEventListener('dblclick', reset);
    onWidth(this.#lanes, (width) => {
      for (const plot of this.#plots) plot.setSize({ width, height: plot.height });
    });
    theme.addEventListener('change', () => {
      for (const plot of this.#plots) plot.redraw();
    });
    const controls = div(
      'controls',
      span('muted', 'Red marks are stalls. Drag to zoom, or use + − ← → 0.'),
      this.#range,
      button('+', zoomIn, { 'aria-label': 'Zoom in' }),
      button('−', zoomOut, { 'aria-label': 'Zoom out' }),
      button('Whole run', reset),
    );
    this.element = div('timeline', this.#lanes, controls);
  }

  show(timeline: PageTimeline, stalls: PageStall[]): void {
    for (const plot of this.#plots) plot.destroy();
    this.#lanes.replaceChildren();
    const edges = [...timeline.starts, timeline.end];
    const setting = { edges, stalls, onSelect: (selected: Span): void => this.zoomTo(selected) };
    this.#plots = lanesOf(timeline).map((lane, index, all) =>
      drawLane(this.#lanes, lane, setting, index === all.length - 1),
    );
    this.#whole = [edges[0], timeline.end];
    this.zoomTo(this.#whole);
  }

  zoomTo([from, to]: Span): void {
    const [first, last] = this.#whole;
    const length = Math.min(last - first, Math.max(NARROWEST, to - from));
    const min = Math.max(first, Math.min((from + to - length) / 2, last - length));
    const max = min + length;
    this.#shown = [min, max];
    for (const plot of this.#plots) plot.setScale('x', { min, max });
    this.#range.value = `${formatInstant(min, length / 100)} to ${formatInstant(max, length / 100)}`;
  }

  focus(): void {
    this.#lanes.focus({ preventScroll: true });
    this.#lanes.scrollIntoView({ block: 'center' });
  }

  /** `shift` is a share of what is shown. */
  #change(scale: number, shift: number): void {
    const [from, to] = this.#shown;
    const middle = (from + to) / 2 + (to - from) * shift;
    const reach = ((to - from) * scale) / 2;
    this.zoomTo([middle - reach, middle + reach]);
  }
}
