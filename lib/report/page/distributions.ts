import { formatCount, formatDuration, formatShare } from '../../model/format.js';
import { BAND_EDGES, PERCENTILES, type Spread } from '../../model/summary.js';
import type { PageData, PageThread } from './data.js';
import { type Child, div, element, note, span } from './dom.js';
import { band, titled } from './shares.js';

function bandName(index: number): string {
  const edge = (at: number): string => formatDuration(BAND_EDGES[at]).replace(/\.0+ /, ' ');
  return index === BAND_EDGES.length ? `over ${edge(index - 1)}` : `up to ${edge(index)}`;
}

function bars(spread: Spread, { threshold }: PageData): HTMLElement[] {
  const rows = spread.bands.map((share, index) => {
    const label = share < 0.0005 ? '< 0.1%' : formatShare(share);
    const colour = BAND_EDGES[index - 1] >= threshold ? 'bad' : 'accent';
    return band(span('muted', bandName(index)), share, colour, share > 0 ? label : '');
  });
  const figures = PERCENTILES.map((name) =>
    span('', span('muted', `${name} `), element('b', {}, formatDuration(spread[name]))),
  );
  return [div('percentiles', ...figures), div('bands', ...rows)];
}

function timers({ timerLateness: lateness }: PageThread, data: PageData): Child[] {
  if (!lateness?.count) return [note(lateness ? 'No timer ran.' : 'Timers were not measured.')];
  return [
    note(`How long after it was due each of ${formatCount(lateness.count, 'timer')} ran.`),
    ...bars(lateness, data),
    lateness.min < 0 &&
      note(
        `A negative lateness is a timer that ran early, here by up to ${formatDuration(-lateness.min)}. That is normal: Node counts timers in whole milliseconds.`,
      ),
  ];
}

function collections({ gcPauses: gc }: PageThread): Child[] {
  if (!gc?.length) return [note(gc ? 'None ran.' : 'It was not measured.')];
  const row = (tag: 'th' | 'td', ...cells: string[]): HTMLElement =>
    element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));
  const rows = gc.map(({ kind, count, time, longest }) =>
    row('td', kind, count.toLocaleString('en-US'), formatDuration(time), formatDuration(longest)),
  );
  return [
    note('Every pause, in a stall or not.'),
    element('table', { class: 'pauses' }, row('th', 'Kind', 'Pauses', 'Total', 'Longest'), ...rows),
  ];
}

function poolPanels({ threadPool: pool }: PageThread, data: PageData): Child[] {
  if (!pool?.delay.count)
    return [
      titled('Thread pool', note(pool ? 'It was not used while this thread ran.' : 'It was not measured.')),
    ];
  const work = Object.entries(pool.work)
    .filter(([, share]) => share > 0)
    .sort((a, b) => b[1] - a[1])
    .map(([kind, share]) => band(kind, share, 'pool', formatShare(share)));
  return [
    titled(
      'Thread pool delay',
      note(
        `How long fs, crypto or zlib work had to wait for the process's ${formatCount(pool.size, 'pool thread')}.`,
      ),
      ...bars(pool.delay, data),
    ),
    pool.dnsDelay.count > 0 &&
      titled(
        'dns.lookup delay',
        note('The same for dns.lookup, which may use only half of those threads.'),
        ...bars(pool.dnsDelay, data),
      ),
    work.length > 0 &&
      titled(
        'What fills the thread pool',
        note('What its threads were doing while work queued.'),
        div('bands', ...work),
      ),
  ];
}

export function distributions(thread: PageThread, data: PageData): HTMLElement {
  return div(
    'panels distributions',
    titled(
      'Delay',
      note('How long an event arriving at a random instant had to wait.'),
      ...bars(thread.delay, data),
    ),
    titled('Timer lateness', ...timers(thread, data)),
    titled('Garbage collection', ...collections(thread)),
    ...poolPanels(thread, data),
  );
}
