import { formatCount, formatDuration } from '../../model/format.js';
import { sum } from '../../model/numbers.js';
import type { StallRecord } from '../../model/summary.js';
import type { PageData, PageThread } from './data.js';
import { button, type Child, element, section, span, swatch } from './dom.js';
import { unlistedOf } from './lanes.js';
import { overlaps, type Span } from './span.js';
import { scrollToBlamedFrame, stallDetails } from './stall-details.js';
import { causeOf, formatInstant, requestOf, styledTitle } from './wording.js';

const ROWS_AT_FIRST = 10;
const ROWS_ADDED = 100;

interface Column {
  key(stall: StallRecord): number | string;
  /** Its key, if not given. */
  cell?(stall: StallRecord): Child;
}

const COLUMNS: Record<string, Column> = {
  Start: {
    key: ({ start }) => start,
    cell: ({ start }) =>
      element(
        'button',
        { type: 'button', class: 'opener', 'aria-expanded': 'false' },
        formatInstant(start, 1),
      ),
  },
  Duration: { key: ({ duration }) => duration, cell: ({ duration }) => formatDuration(duration) },
  Code: {
    key: ({ name }) => name,
    cell: ({ name, blocks }) =>
      span(
        '',
        styledTitle(name),
        blocks.length > 1 && span('muted', ` and ${formatCount(blocks.length - 1, 'other block')}`),
      ),
  },
  Route: { key: requestOf },
  Kind: { key: ({ kind }) => kind },
  Cause: { key: causeOf },
  Phase: { key: ({ phase }) => phase, cell: ({ phase }) => span('', swatch(phase), phase) },
};

function openerOf(row: HTMLElement): HTMLElement {
  return row.querySelector('.opener') as HTMLElement;
}

/** `listed` and `unlisted` are those in the timeline's zoom. */
function describeCount(listed: number, unlisted: number, all: number, threshold: number): string {
  const stalls = `${formatCount(all, 'stall')} of ${threshold} ms or more`;
  const some = `${listed.toLocaleString('en-US')} of this thread's ${stalls}`;
  if (listed === all) return `This thread had ${stalls}.`;
  if (listed + unlisted >= all) return `The longest ${some}.`;
  const without = unlisted > 0 ? `, without up to ${formatCount(unlisted, 'shorter one')}` : '';
  return `${some}: those in the timeline's zoom${without}.`;
}

/** The stalls of one thread that the timeline shows. */
export class StallTable {
  readonly element: HTMLElement;
  readonly #data: PageData;
  readonly #reveal: (stall: StallRecord) => void;
  readonly #columns: string[];
  readonly #headers: HTMLElement[];
  readonly #table: HTMLTableElement;
  readonly #count = element('output', { class: 'muted', id: 'stall-count' });
  readonly #more = button('', () => this.#showMore(), { class: 'action', id: 'more' });
  /** A row keeps whether it is open while it is out of the table. */
  readonly #rows = new Map<StallRecord, HTMLElement>();
  #stalls: StallRecord[] = [];
  #order = { column: 'Duration', descending: true };
  #limit = ROWS_AT_FIRST;

  constructor(data: PageData, reveal: (stall: StallRecord) => void) {
    this.#data = data;
    this.#reveal = reveal;
    this.#columns = Object.keys(COLUMNS).filter(
      (name) => name !== 'Route' || data.threads.some(({ stalls }) => stalls.some(requestOf)),
    );
    this.#headers = this.#columns.map((name) =>
      element(
        'th',
        { scope: 'col' },
        button(name, () => this.#sortBy(name)),
      ),
    );
    this.#table = element(
      'table',
      { class: 'stalls' },
      element('thead', {}, element('tr', {}, ...this.#headers)),
    );
    this.element = section('stalls', 'Stalls', [this.#count], this.#table, this.#more);
  }

  show(thread: PageThread, shown: Span): void {
    this.#stalls = thread.stalls.filter((stall) => overlaps(shown, stall));
    this.#limit = ROWS_AT_FIRST;
    const windows = unlistedOf(thread.timeline).filter((window) => overlaps(shown, window));
    const unlisted = sum(windows, ({ count }) => count);
    this.#count.value = describeCount(
      this.#stalls.length,
      unlisted,
      thread.snapshot.stalls,
      this.#data.threshold,
    );
    this.#render();
  }

  open(stall: StallRecord): void {
    this.#limit = Math.max(this.#limit, this.#stalls.indexOf(stall) + 1);
    this.#render();
    this.#setOpen(stall, true);
    const row = this.#rowOf(stall);
    openerOf(row).focus({ preventScroll: true });
    row.scrollIntoView({ block: 'nearest' });
  }

  #sortBy(column: string): void {
    const again = column === this.#order.column;
    this.#order = { column, descending: again ? !this.#order.descending : column === 'Duration' };
    this.#render();
  }

  #showMore(): void {
    const firstNew = this.#stalls[this.#limit];
    this.#limit += ROWS_ADDED;
    this.#render();
    openerOf(this.#rowOf(firstNew)).focus();
  }

  #rowOf(stall: StallRecord): HTMLElement {
    const known = this.#rows.get(stall);
    if (known) return known;
    const cells = this.#columns.map((name) => {
      const { key, cell } = COLUMNS[name];
      return element('td', { class: name.toLowerCase() }, cell?.(stall) ?? String(key(stall)));
    });
    const head = element('tr', { class: 'stall' }, ...cells);
    head.addEventListener('click', () => this.#setOpen(stall, head.nextSibling === null));
    const row = element('tbody', {}, head);
    this.#rows.set(stall, row);
    return row;
  }

  #setOpen(stall: StallRecord, open: boolean): void {
    const row = this.#rowOf(stall);
    openerOf(row).setAttribute('aria-expanded', String(open));
    row.children[1]?.remove();
    if (!open) return;
    const details = stallDetails(stall, () => this.#reveal(stall));
    row.append(element('tr', {}, element('td', { colspan: String(this.#columns.length) }, details)));
    scrollToBlamedFrame(details);
  }

  #render(): void {
    const { column, descending } = this.#order;
    this.#stalls.sort((a, b) => {
      const [first, second] = [a, b].map(COLUMNS[column].key);
      return (Number(first > second) - Number(first < second)) * (descending ? -1 : 1);
    });
    for (const row of [...this.#table.tBodies]) row.remove();
    this.#table.append(...this.#stalls.slice(0, this.#limit).map((stall) => this.#rowOf(stall)));
    this.#table.hidden = this.#stalls.length === 0;
    this.#headers.forEach((header, index) => {
      header.ariaSort = this.#columns[index] === column ? `${descending ? 'de' : 'a'}scending` : null;
    });
    const left = this.#stalls.length - this.#limit;
    this.#more.hidden = left <= 0;
    this.#more.textContent = `Show more (${left} left)`;
  }
}
