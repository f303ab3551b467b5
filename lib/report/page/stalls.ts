import { formatDuration } from '../../model/format.js';
import type { Diagnosis } from '../../model/run.js';
import type { PageData, PageStall } from './data.js';
import { button, type Child, div, element, section, span, swatch } from './dom.js';
import { threadLabel } from './threads.js';
import { causeOf, DIAGNOSES, formatInstant, nameOf, placeOf } from './wording.js';

const ROWS_AT_FIRST = 10;
const ROWS_ADDED = 100;

interface Column {
  title: string;
  key(stall: PageStall): number | string;
  cell(stall: PageStall): Child[];
}

function columnsOf({ frames, threads }: PageData): Column[] {
  const text = (title: string, key: (stall: PageStall) => string): Column => ({
    title,
    key,
    cell: (stall) => [key(stall)],
  });
  return [
    { title: 'Start', key: ({ start }) => start, cell: ({ start }) => [formatInstant(start, 1)] },
    {
      title: 'Duration',
      key: ({ duration }) => duration,
      cell: ({ duration }) => [formatDuration(duration)],
    },
    {
      ...text(
        'Culprit',
        ({ subject, culprit }) => `${subject} ${culprit === null ? '' : placeOf(frames[culprit])}`,
      ),
      cell: ({ subject, culprit }) => [
        element('b', {}, subject),
        culprit !== null && span('place', placeOf(frames[culprit])),
      ],
    },
    text('Cause', causeOf),
    { ...text('Phase', ({ phase }) => phase), cell: ({ phase }) => [swatch(phase), phase] },
    ...(threads.length > 1 ? [text('Thread', ({ thread }) => threadLabel(threads[thread]))] : []),
  ];
}

function breakdown(
  title: string,
  whole: number,
  parts: { name: string; colour: string; time: number }[],
): Child[] {
  const rows = parts
    .sort((a, b) => b.time - a.time)
    .map(({ name, colour, time }) =>
      div(
        'band',
        span('', name),
        span(
          'meter',
          element('i', { style: `width: ${(100 * time) / whole}%; background: var(--${colour})` }),
        ),
        span('', formatDuration(time)),
      ),
    );
  return [element('h3', {}, title), ...rows];
}

function details(stall: PageStall, { frames }: PageData, reveal: (stall: PageStall) => void): HTMLElement {
  const culprit = stall.culprit === null ? null : frames[stall.culprit];
  const stack = stall.stack.map((index) => {
    const frame = frames[index];
    const guilty = frame.file === culprit?.file && frame.line === culprit.line;
    return element(
      'li',
      { class: guilty ? 'guilty' : frame.owner },
      nameOf(frame),
      span('place', placeOf(frame)),
    );
  });
  const phases = Object.entries(stall.phases).map(([name, time]) => ({ name, colour: name, time }));
  const causes = Object.entries(stall.causes).map(([cause, time]) => ({
    name: DIAGNOSES[cause as Diagnosis],
    colour: 'busy',
    time,
  }));
  return div(
    'stall-details',
    div(
      '',
      element('h3', {}, 'Stack'),
      stack.length > 0
        ? element('ol', { class: 'stack' }, ...stack)
        : element('p', { class: 'muted' }, 'No stack is known for this stall.'),
    ),
    div(
      '',
      ...breakdown('Phases', stall.duration, phases),
      ...breakdown('Causes', stall.duration, causes),
      button('Show on the timeline', () => reveal(stall), { class: 'action' }),
    ),
  );
}

function stallRow(stall: PageStall, columns: readonly Column[], describe: () => HTMLElement): HTMLElement {
  const [first, ...others] = columns.map(({ cell }) => cell(stall));
  const opener = element('button', { type: 'button', class: 'opener', 'aria-expanded': 'false' }, ...first);
  const row = element(
    'tr',
    { class: 'stall' },
    ...[[opener], ...others].map((cell) => element('td', {}, ...cell)),
  );
  const body = element('tbody', {}, row);
  row.addEventListener('click', () => {
    const open = row.nextSibling === null;
    opener.setAttribute('aria-expanded', String(open));
    if (open) body.append(element('tr', {}, element('td', { colspan: String(columns.length) }, describe())));
    else row.nextSibling?.remove();
  });
  return body;
}

export function stallsSection(data: PageData, reveal: (stall: PageStall) => void): HTMLElement {
  const columns = columnsOf(data);
  const rows = new Map<PageStall, HTMLElement>();
  let order = { column: columns[1], descending: true };
  let shown = ROWS_AT_FIRST;

  const headers = columns.map((column) =>
    element(
      'th',
      { scope: 'col' },
      button(column.title, () => {
        order = { column, descending: column === order.column ? !order.descending : column === columns[1] };
        render();
      }),
    ),
  );
  const table = element('table', {}, element('thead', {}, element('tr', {}, ...headers)));
  const more = button(
    '',
    () => {
      shown += ROWS_ADDED;
      render();
    },
    { class: 'action' },
  );

  function render(): void {
    const { column, descending } = order;
    const sorted = data.stalls.toSorted((a, b) => {
      const [first, second] = [column.key(a), column.key(b)];
      return (Number(first > second) - Number(first < second)) * (descending ? -1 : 1);
    });
    for (const body of [...table.tBodies]) body.remove();
    for (const stall of sorted.slice(0, shown)) {
      const row = rows.get(stall) ?? stallRow(stall, columns, () => details(stall, data, reveal));
      rows.set(stall, table.appendChild(row));
    }
    headers.forEach((header, index) => {
      header.ariaSort = columns[index] === column ? `${descending ? 'de' : 'a'}scending` : null;
    });
    more.hidden = shown >= sorted.length;
    more.textContent = `Show more (${sorted.length - shown} left)`;
  }

  render();
  const hint = span(
    'muted',
    `Busy stretches of ${data.threshold} ms or more. Open one for its stack and phases.`,
  );
  return section('stalls', 'Stalls', [hint], table, more);
}
