// A thread's timers by their code, and what kept its loop alive.
import {
  describeBehind,
  describeDelay,
  nameOfScheduled,
  type Shorten,
  TIMER_COLUMNS,
  timerCells,
} from '../../model/census-text.js';
import { countOf } from '../../model/resources.js';
import type { PageData, PageThread } from './data.js';
import { type Child, div, element, section, span } from './dom.js';

function table(titles: string[], rows: Child[][]): HTMLElement {
  const row = (tag: 'th' | 'td', cells: Child[]): HTMLElement =>
    element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));
  return div('latencies', element('table', {}, row('th', titles), ...rows.map((cells) => row('td', cells))));
}

function timerTable({ timers }: PageThread, shorten: Shorten): HTMLElement {
  const rows = timers.map((timer) => [
    span('route', nameOfScheduled(timer, shorten)),
    describeDelay(timer),
    ...timerCells(timer),
    span('muted', describeBehind(timer)),
  ]);
  return table(
    ['Callback', 'Delay', ...TIMER_COLUMNS.map((title) => title[0].toUpperCase() + title.slice(1)), ''],
    rows,
  );
}

function resourceTable({ resources }: PageThread, shorten: Shorten): HTMLElement {
  const rows = (resources ?? []).map((resource) => [
    countOf(resource),
    span('route', resource.detail),
    span('route', resource.place ? nameOfScheduled({ name: '', place: resource.place }, shorten) : ''),
    resource.referenced ? 'yes' : 'no',
  ]);
  return table(['Resource', 'Detail', 'From', 'Keeps it alive'], rows);
}

export function censusSections(thread: PageThread, { directory }: PageData): HTMLElement[] {
  const shorten: Shorten = (file) =>
    file.startsWith(`${directory}/`) ? file.slice(directory.length + 1) : file;
  return [
    ...(thread.timers.length > 0 ? [section('timers', 'Timers', [], timerTable(thread, shorten))] : []),
    ...(thread.resources?.length
      ? [section('resources', 'Alive at the end', [], resourceTable(thread, shorten))]
      : []),
  ];
}
