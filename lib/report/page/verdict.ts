import { blamedFrame, isFault } from '../../analysis/diagnosis.js';
import { formatCount, formatDuration } from '../../model/format.js';
import type { Cause } from '../../model/stall.js';
import type { PageCulprit, PageData } from './data.js';
import { div, element, note, span } from './dom.js';
import { heldUpShares } from './latencies.js';
import { causesAndPhases, meter, routeShares } from './shares.js';
import { causeOf, styledTitle } from './wording.js';

const CARDS_AT_FIRST = 5;

const STATUSES: Record<PageData['verdict']['status'], [label: string, tone: string]> = {
  hung: ['Hung', 'bad'],
  spinning: ['Spinning', 'bad'],
  leaking: ['Leaking', 'warn'],
  'kept-alive': ['Kept alive', 'warn'],
  blocked: ['Blocked', 'bad'],
  overloaded: ['Overloaded', 'bad'],
  failed: ['Failed', 'bad'],
  'pool-saturated': ['Thread pool full', 'bad'],
  'gc-bound': ['Heavy GC', 'warn'],
  'connections-queued': ['Connections queued', 'bad'],
  saturated: ['Saturated', 'warn'],
  unmeasured: ['No data', 'warn'],
  incomplete: ['Incomplete', 'warn'],
  healthy: ['Healthy', 'good'],
};

function sourceOf(culprit: PageCulprit): HTMLElement {
  const [source, guilty] = [culprit.excerpt, blamedFrame(culprit)?.line];
  const indents = source.filter(({ text }) => text !== '').map(({ text }) => text.search(/\S/));
  const indent = Math.min(...indents);
  const lines = source.map(({ line, text }) =>
    div(line === guilty ? 'line guilty' : 'line', span('number', String(line)), text.slice(indent)),
  );
  return element('pre', { class: 'source' }, ...lines);
}

/** Its main cause, with that cause's share if there are others. */
function tagOf(culprit: PageCulprit): string {
  const percent = Math.round((100 * culprit.causes[culprit.diagnosis as Cause]) / culprit.total);
  return percent < 95 ? `${causeOf(culprit)} ${percent}%` : causeOf(culprit);
}

/** A callback can run other code too, and then takes longer than the function's row says. */
function totalNote({ total, functionTotal = total }: PageCulprit): HTMLElement | false {
  const [whole, own] = [total, Math.min(total, functionTotal)].map(formatDuration);
  return (
    own !== whole &&
    note(`Its callbacks took ${whole} with all that they ran. The function's own total is ${own}.`)
  );
}

function culpritCard(culprit: PageCulprit, share: number): HTMLDetailsElement {
  const { name, count, blocks, activity, total, longest, inWorker, exact, excerpt, advice, routes } = culprit;
  const stalls = (blocks > count ? `${formatCount(blocks, 'block')} in ` : '') + formatCount(count, 'stall');
  const times = blocks === 1 ? stalls : `${stalls}, longest ${formatDuration(longest)}`;
  const summary = element(
    'summary',
    {},
    span('total', formatDuration(total)),
    meter(share, isFault(culprit) ? 'bad' : 'excused'),
    styledTitle(name),
    span('times', inWorker ? `${times}, in a worker` : times),
    span('tag', tagOf(culprit)),
  );
  const notes = div(
    'advice',
    element('p', {}, advice),
    totalNote(culprit),
    activity !== null && blamedFrame(culprit) !== null && note(`Most of the time went to this: ${activity}.`),
    blamedFrame(culprit) !== null &&
      !exact &&
      note('The time was spent here or in something that this calls.'),
  );
  return element(
    'details',
    { class: 'culprit' },
    summary,
    div('explanation', excerpt.length > 0 && sourceOf(culprit), notes),
    div(
      'panels',
      ...causesAndPhases(culprit, total),
      routeShares(routes, total),
      heldUpShares(culprit.heldUp),
    ),
  );
}

export function verdictSection({ verdict, culprits }: PageData): HTMLElement {
  const { status, headline, detail, advice, notes } = verdict;
  const [label, tone] = STATUSES[status];
  const most = Math.max(...culprits.map(({ total }) => total));
  const cards = culprits.map((culprit) => culpritCard(culprit, culprit.total / most));
  // The first card stands open if it is what the verdict is about.
  const explainedByCard = culprits[0]?.advice === advice;
  if (explainedByCard) cards[0].open = true;
  const lesser = cards.splice(CARDS_AT_FIRST);
  return element(
    'section',
    { id: 'verdict', class: tone },
    div(
      'finding',
      div('headline', span('status', label), element('h1', {}, headline)),
      element('p', { class: 'detail' }, detail),
      !explainedByCard && advice !== null && element('p', { class: 'advice' }, advice),
      notes.length > 0 && element('ul', { class: 'muted' }, ...notes.map((note) => element('li', {}, note))),
    ),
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
