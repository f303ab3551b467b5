// For a history: when each process ran, how it ended, and where nothing was saved.

import { isFault } from '../../analysis/diagnosis.js';
import { describeEvent, formatDate, type HistoryFacts } from '../../model/history.js';
import type { PageData, PageThread } from './data.js';
import { button, div, element, section, span, swatch } from './dom.js';
import './processes.css';

const EVENTS_LISTED = 12;
const MOST_ROWS = 16;

const lifeOf = ({ timeline: { starts, end } }: PageThread): [number, number] => [starts[0] ?? end, end];

/** A process goes into the first row that is free by its start, so a restart follows on the same row. */
function rowsOf(threads: readonly PageThread[]): PageThread[][] {
  const rows: PageThread[][] = [];
  for (const thread of threads.toSorted((a, b) => lifeOf(a)[0] - lifeOf(b)[0])) {
    const free = rows.find((row) => lifeOf(row[row.length - 1])[1] <= lifeOf(thread)[0]);
    if (free) free.push(thread);
    else rows.push([thread]);
  }
  return rows.slice(0, MOST_ROWS);
}

/** `choose` shows the thread of that index. */
export function processesSection(
  data: PageData,
  history: HistoryFacts,
  choose: (index: number) => void,
): HTMLElement {
  const { startedAt, duration, threads, midnight = startedAt } = data;
  const dateOf = (instant: number): string => formatDate(instant, history.utcOffset);
  function placed(mark: HTMLElement, from: number, to: number): HTMLElement {
    const share = (instant: number): number => Math.min(1, Math.max(0, (instant - startedAt) / duration));
    mark.style.left = `${100 * share(from)}%`;
    mark.style.width = `${100 * (share(to) - share(from))}%`;
    return mark;
  }
  function marksOf(thread: PageThread): HTMLElement[] {
    const [from, to] = lifeOf(thread).map((time) => midnight + time);
    const bar = button('', () => choose(threads.indexOf(thread)), {
      class: 'life',
      title: thread.label,
      'aria-label': thread.label,
    });
    const stalls = thread.stalls
      .filter(isFault)
      .map(({ start, duration }) => placed(span('in-stall'), midnight + start, midnight + start + duration));
    return [placed(bar, from, to), ...stalls];
  }

  const restarts = history.events.filter(({ type }) => type === 'restart');
  const gaps = data.missing.gaps ?? [];
  const keys = {
    busy: 'running',
    bad: 'stall',
    warn: restarts.length > 0 && 'restart',
    excused: gaps.length > 0 && 'not saved',
  };
  return section(
    'processes',
    'Processes',
    [span('muted', 'Click one to see its figures.')],
    div(
      'lives',
      ...rowsOf(threads.filter(({ threadId }) => threadId === 0)).map((row) =>
        div('row', ...row.flatMap(marksOf)),
      ),
      ...gaps.map(({ from, to }) => placed(span('gap'), from, to)),
      ...restarts.map(({ at }) => placed(span('restart'), at, at)),
    ),
    div('ends muted', span('', dateOf(startedAt)), span('', dateOf(startedAt + duration))),
    div(
      'legend marks',
      ...Object.entries(keys).map(([colour, name]) => name !== false && span('key', swatch(colour), name)),
    ),
    element(
      'ul',
      { class: 'events' },
      ...history.events
        .slice(-EVENTS_LISTED)
        .map((event) =>
          element('li', {}, span('muted', dateOf(event.at)), ` Process ${event.pid} ${describeEvent(event)}`),
        ),
    ),
  );
}
