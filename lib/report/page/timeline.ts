import type uPlot from 'uplot';
import type { StallRecord } from '../../model/summary.js';
import { drawLane } from './chart.js';
import type { PageTimeline } from './data.js';
import { button, div, element, onKeys, onWidth, span, swatch } from './dom.js';
import { onGestures } from './gestures.js';
import { lanesOf, marksOf } from './lanes.js';
import { overlaps, type Span } from './span.js';
import { theme } from './theme.js';
import { formatInstant } from './wording.js';

const NARROWEST_MS = 10;
const TAP_REACH_PX = 10;
const MARKS = {
  bad: 'stall',
  unlisted: 'shorter stalls, not in the table',
  excused: 'loading, expected or suspended',
};

interface Listeners {
  onZoom(shown: Span): void;
  onStall(stall: StallRecord): void;
}

/** The lanes of one thread, on one time axis that zooms. */
export class Timeline {
  readonly element: HTMLElement;
  readonly #lanes = element('div', {
    class: 'lanes',
    tabindex: '0',
    role: 'group',
    'aria-label': 'Timeline. Plus and minus zoom, the arrow keys move, and 0 shows the whole run.',
  });
  readonly #range = element('output', { id: 'range' });
  readonly #marks = div('legend marks');
  readonly #listeners: Listeners;
  #plots: uPlot[] = [];
  #stalls: StallRecord[] = [];
  #whole: Span = [0, 1];
  #shown: Span = [0, 1];

  constructor(listeners: Listeners) {
    this.#listeners = listeners;
    const zoomIn = (): void => this.#change(0.5, 0);
    const zoomOut = (): void => this.#change(2, 0);
    const reset = (): void => this.zoomTo(this.#whole);
    const controls = div(
      'controls',
      span(
        'muted with-mouse',
        'Click a mark to open its stall. Drag to zoom, Shift-drag to move, or use + − ← → 0.',
      ),
      span('muted with-touch', 'Tap a mark to open its stall. Pinch to zoom, and swipe to move.'),
      this.#range,
      button('+', zoomIn, { 'aria-label': 'Zoom in' }),
      button('−', zoomOut, { 'aria-label': 'Zoom out' }),
      button('Whole run', reset),
    );
    this.element = div('timeline', this.#lanes, this.#marks, controls);
    onKeys(this.element, {
      '+': zoomIn,
      '=': zoomIn,
      '-': zoomOut,
      0: reset,
      ArrowLeft: () => this.#change(1, -0.25),
      ArrowRight: () => this.#change(1, 0.25),
    });
    this.#followPointers();
    onWidth(this.#lanes, (width) => {
      for (const plot of this.#plots) plot.setSize({ width, height: plot.height });
    });
    theme.addEventListener('change', () => {
      for (const plot of this.#plots) plot.redraw();
    });
  }

  show(timeline: PageTimeline, stalls: StallRecord[]): void {
    for (const plot of this.#plots) plot.destroy();
    this.#lanes.replaceChildren();
    const edges = [...timeline.starts, timeline.end];
    const marks = marksOf(timeline, stalls);
    this.#plots = lanesOf(timeline).map((lane, index, all) =>
      drawLane(this.#lanes, lane, { edges, marks }, index === all.length - 1),
    );
    const used = Object.entries(MARKS).filter(([colour]) => marks.some((mark) => mark.colour === colour));
    this.#marks.replaceChildren(...used.map(([colour, name]) => span('key', swatch(colour), name)));
    this.#stalls = stalls;
    this.#whole = [edges[0], timeline.end];
    this.zoomTo(this.#whole);
  }

  zoomTo([from, to]: Span): void {
    const [first, last] = this.#whole;
    const length = Math.min(last - first, Math.max(NARROWEST_MS, to - from));
    const min = Math.max(first, Math.min((from + to - length) / 2, last - length));
    const max = min + length;
    this.#shown = [min, max];
    for (const plot of this.#plots) plot.setScale('x', { min, max });
    this.#range.value = `${formatInstant(min, length / 100)} to ${formatInstant(max, length / 100)}`;
    this.#listeners.onZoom(this.#shown);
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

  #followPointers(): void {
    const between = (xs: number[]): Span => [this.#timeAt(Math.min(...xs)), this.#timeAt(Math.max(...xs))];
    onGestures(this.#lanes, {
      tap: (x) => {
        const stall = this.#stallAt(x);
        if (stall) this.#listeners.onStall(stall);
      },
      selecting: (xs) => {
        for (const plot of this.#plots) {
          const [left, right] = xs ? between(xs).map((time) => plot.valToPos(time, 'x')) : [0, 0];
          plot.setSelect({ left, top: 0, width: right - left, height: plot.over.clientHeight }, false);
        }
      },
      select: (...xs) => this.zoomTo(between(xs)),
      move: (from, to, scale) => {
        const length = Math.max(NARROWEST_MS, (this.#shown[1] - this.#shown[0]) / scale);
        const start = this.#timeAt(from) - this.#shareAt(to) * length;
        this.zoomTo([start, start + length]);
      },
    });
    this.#lanes.addEventListener('mousemove', ({ clientX }) => {
      this.#lanes.classList.toggle('on-mark', this.#stallAt(clientX) !== undefined);
    });
  }

  /** How far along the axis `x` is, from 0 to 1. */
  #shareAt(x: number): number {
    const { left, width } = this.#plots[0].over.getBoundingClientRect();
    return Math.min(1, Math.max(0, (x - left) / width));
  }

  #timeAt(x: number): number {
    const [from, to] = this.#shown;
    return from + this.#shareAt(x) * (to - from);
  }

  /** The longest within reach, since a mark can be only two pixels wide, and the eye goes to the spike. */
  #stallAt(x: number): StallRecord | undefined {
    const reach: Span = [this.#timeAt(x - TAP_REACH_PX), this.#timeAt(x + TAP_REACH_PX)];
    return this.#stalls.filter((stall) => overlaps(reach, stall)).sort((a, b) => b.duration - a.duration)[0];
  }
}
