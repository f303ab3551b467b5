// One lane of the timeline: steps over time, with the stalls behind them.
import uPlot from 'uplot';
import { div, element, span, swatch } from './dom.js';
import { colour } from './theme.js';
import { formatInstant } from './wording.js';

const FONT = '11px system-ui, sans-serif';
const TIME_AXIS_HEIGHT = 26;
const TIME_STEPS = [1, 10, 100, 1000]
  .flatMap((unit) => [unit, 2 * unit, 5 * unit])
  .concat([10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400].map((seconds) => seconds * 1000));

export interface Series {
  name: string;
  colour: string;
  values: number[];
  /** Nothing is filled below it. */
  isLine?: boolean;
}

export interface Lane {
  title: string;
  height: number;
  series: Series[];
  format(value: number): string;
  /** For shares of the time: the axis ends at 100%, and the series lie on top of each other. */
  stacked: boolean;
}

/** A stall, or a window with stalls that the page does not list. */
export interface Mark {
  start: number;
  duration: number;
  colour: string;
}

export interface Setting {
  /** The start of each window, and the end of the last. */
  edges: number[];
  /** Back to front. */
  marks: Mark[];
}

function drawMarks(plot: uPlot, marks: readonly Mark[], withShade: boolean): void {
  const { ctx, bbox } = plot;
  const pixel = uPlot.pxRatio;
  ctx.save();
  for (const mark of marks) {
    const from = Math.max(bbox.left, plot.valToPos(mark.start, 'x', true));
    const to = Math.min(bbox.left + bbox.width, plot.valToPos(mark.start + mark.duration, 'x', true));
    if (to < from) continue;
    ctx.fillStyle = colour(mark.colour);
    ctx.fillRect(from, bbox.top - 7 * pixel, Math.max(2 * pixel, to - from), 5 * pixel);
    ctx.fillStyle = colour(mark.colour, 0.07);
    if (withShade) ctx.fillRect(from, bbox.top, to - from, bbox.height);
  }
  ctx.restore();
}

/** What to draw, back to front. A step needs one more point, to end on. */
function layers({ series, stacked }: Lane): Series[] {
  let below: number[] = [];
  const drawn = series.map((each) => {
    const values = stacked ? each.values.map((value, index) => value + (below[index] ?? 0)) : each.values;
    below = values;
    return { ...each, values: [...values, values[values.length - 1]] };
  });
  return stacked ? drawn.reverse() : drawn;
}

function axis(options: uPlot.Axis): uPlot.Axis {
  const lines = { stroke: (): string => colour('line'), width: 1 };
  return { font: FONT, stroke: () => colour('muted'), grid: lines, ticks: { show: false }, ...options };
}

export function drawLane(parent: HTMLElement, lane: Lane, setting: Setting, isLast: boolean): uPlot {
  const { title, series, format, stacked } = lane;
  const readings = series.map(() => span('reading'));
  const legend = series.map((each, index) => span('key', swatch(each.colour), each.name, readings[index]));
  const holder = div('plot');
  parent.append(div('lane', div('legend', element('h3', {}, title), ...legend), holder));

  const drawn = layers(lane);
  const options: uPlot.Options = {
    width: holder.clientWidth,
    height: lane.height + (isLast ? TIME_AXIS_HEIGHT : 0),
    padding: [8, 18, isLast ? 0 : 6, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      sync: {
        key: 'time',
        setSeries: false,
        filters: { pub: (type) => type === 'mousemove' || type === 'mouseleave' },
      },
      // gestures.ts handles these, for all lanes at once.
      bind: { mousedown: () => null, dblclick: () => null },
    },
    scales: {
      x: { time: false },
      y: { range: (_, __, highest) => [0, stacked ? 1 : Math.max(highest * 1.1, 0.01)] },
    },
    axes: [
      axis({
        size: isLast ? TIME_AXIS_HEIGHT : 0,
        space: 80,
        incrs: TIME_STEPS,
        values: (_, ticks, __, ___, step) => ticks.map((tick) => (isLast ? formatInstant(tick, step) : '')),
      }),
      axis({
        size: 54,
        space: 26,
        splits: stacked ? [0, 0.5, 1] : undefined,
        values: (_, ticks) => ticks.map((tick) => format(tick).replace(/\.0+(?!\d)/, '')),
      }),
    ],
    series: [
      {},
      ...drawn.map((each) => ({
        paths: uPlot.paths.stepped?.({ align: 1 }),
        points: { show: false },
        width: stacked ? 0 : 1,
        stroke: (): string => colour(each.colour),
        fill: (): string => colour(each.colour, stacked ? 1 : each.isLine ? 0 : 0.55),
      })),
    ],
    hooks: {
      drawAxes: [(plot) => drawMarks(plot, setting.marks, !stacked)],
      setCursor: [
        (plot) => {
          const { left = -1 } = plot.cursor;
          const time = plot.posToVal(left, 'x');
          const index = left < 0 ? -1 : setting.edges.findLastIndex((edge) => edge <= time);
          series.forEach(({ values }, each) => {
            readings[each].textContent = index in values ? format(values[index]) : '';
          });
        },
      ],
    },
  };
  return new uPlot(options, [setting.edges, ...drawn.map(({ values }) => values)], holder);
}
