// Where the time of each route's requests goes.
import { formatCount, formatDuration } from '../../model/format.js';
import {
  describeAcceptQueue,
  type HeldUp,
  LATENCY_PARTS,
  latencyOf,
  type RouteLatency,
} from '../../model/wait.js';
import type { PageThread } from './data.js';
import { type Child, div, element, note, span, swatch } from './dom.js';
import { band, titled } from './shares.js';

const PARTS: Record<(typeof LATENCY_PARTS)[number], [label: string, colour: string]> = {
  own: ['Own code', 'accent'],
  queued: ['Queued for the loop', 'bad'],
  blocked: ["In others' stalls", 'warn'],
  rest: ['The rest', 'excused'],
};

function rowOf(row: RouteLatency): HTMLElement {
  const latency = latencyOf(row);
  const pieces = LATENCY_PARTS.map((part) =>
    element('i', { style: `flex: ${row[part] / latency}; background: var(--${PARTS[part][1]})` }),
  );
  const cells = [
    span('route', row.route),
    row.requests.toLocaleString('en-US'),
    element('b', {}, formatDuration(latency)),
    span('split', ...pieces),
    ...LATENCY_PARTS.map((part) => formatDuration(row[part])),
  ];
  return element('tr', {}, ...cells.map((cell) => element('td', {}, cell)));
}

export function latencyTable({ latencies, acceptQueue: queue }: PageThread): Child[] {
  const titles = [
    ...['Route', 'Requests', 'Latency', ''].map((title) => element('th', {}, title)),
    ...Object.values(PARTS).map(([label, colour]) => element('th', {}, swatch(colour), label)),
  ];
  return [
    div('latencies', element('table', {}, element('tr', {}, ...titles), ...latencies.map(rowOf))),
    queue !== null && note(describeAcceptQueue(queue)),
  ];
}

export function heldUpShares(heldUp: HeldUp | undefined): Child {
  if (!heldUp) return false;
  const { requests, longest, routes } = heldUp;
  const rows = routes.map((row) =>
    band(span('route', row.route), row.requests / requests, 'bad', row.requests.toLocaleString('en-US')),
  );
  const summary = `${formatCount(requests, 'request')} queued behind it, for up to ${formatDuration(longest)}.`;
  return titled('Held up', note(summary), div('bands', ...rows));
}
