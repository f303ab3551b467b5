import { formatCount, formatDuration } from '../../model/format.js';
import type { PageCulprit, PageData } from './data.js';
import { div, element, span } from './dom.js';
import { causeOf, nameOf, placeOf } from './wording.js';

const STATUSES: Record<PageData['verdict']['status'], [label: string, tone: string]> = {
  hung: ['Hung', 'bad'],
  blocked: ['Blocked', 'bad'],
  saturated: ['Saturated', 'warn'],
  overloaded: ['Overloaded', 'bad'],
  'pool-saturated': ['Thread pool full', 'bad'],
  'gc-bound': ['Heavy GC', 'warn'],
  failed: ['Failed', 'warn'],
  healthy: ['Healthy', 'good'],
  unmeasured: ['No data', 'warn'],
};

function excerpt({ source }: PageCulprit, guilty: number): HTMLElement {
  const indents = source.filter(({ text }) => text !== '').map(({ text }) => text.search(/\S/));
  const indent = Math.min(...indents);
  const lines = source.map(({ line, text }) =>
    div(line === guilty ? 'line guilty' : 'line', span('number', String(line)), text.slice(indent)),
  );
  return element('pre', { class: 'source' }, ...lines);
}

function culpritCard(culprit: PageCulprit, rank: number, { frames, culprits }: PageData): HTMLElement {
  const { subject, count, total, longest, phase, exact, source, advice } = culprit;
  const [frame, caller] = [culprit.frame, culprit.caller].map((index) =>
    index === null ? null : frames[index],
  );
  const share = total / Math.max(...culprits.map((each) => each.total));
  const times =
    count === 1 ? '1 stall' : `${formatCount(count, 'stall')}, longest ${formatDuration(longest)}`;
  const summary = element(
    'summary',
    {},
    span('total', formatDuration(total)),
    span('meter', element('i', { style: `width: ${share * 100}%` })),
    span('who', element('b', {}, subject), span('place', frame ? placeOf(frame) : '')),
    span('times', `${times}, in ${phase}`),
    span('tag', causeOf(culprit)),
  );
  const notes = div(
    'advice',
    element('p', {}, advice),
    caller &&
      element('p', { class: 'muted' }, `Your code reaches it from ${nameOf(caller)}, at ${placeOf(caller)}.`),
    frame !== null &&
      !exact &&
      element('p', { class: 'muted' }, 'The time was spent here or in something that this calls.'),
  );
  const card = element(
    'details',
    { class: 'culprit' },
    summary,
    div('explanation', frame !== null && source.length > 0 && excerpt(culprit, frame.line), notes),
  );
  card.open = rank === 0 || (rank === 1 && share > 0.2);
  return card;
}

export function verdictSection(data: PageData): HTMLElement {
  const { status, headline, detail } = data.verdict;
  const [label, tone] = STATUSES[status];
  const cards = data.culprits.map((culprit, rank) => culpritCard(culprit, rank, data));
  const lesser = cards.splice(5);
  return element(
    'section',
    { id: 'verdict', class: tone },
    div('headline', span('status', label), element('h1', {}, headline)),
    element('p', { class: 'detail' }, detail),
    ...cards,
    lesser.length > 0 &&
      element(
        'details',
        { class: 'lesser' },
        element('summary', {}, formatCount(lesser.length, 'lesser culprit')),
        ...lesser,
      ),
  );
}
