import { formatCount, formatDuration } from '../../model/format.js';
import type { PageFrame, PageStall } from './data.js';
import { button, div, element, note, span } from './dom.js';
import { causesAndPhases, titled } from './shares.js';
import { nameOf, placeOf } from './wording.js';

function factsOf(stall: PageStall): HTMLElement {
  const { kind, callbacks, longestCallback, route, traceId, waitsIn, throttled, unfinished } = stall;
  const facts = {
    Kind: unfinished ? `${kind}, still going on when the thread ended` : kind,
    Ran: callbacks > 0 && formatCount(callbacks, 'callback'),
    'Longest callback': callbacks > 0 && formatDuration(longestCallback),
    Request: route,
    Trace: traceId,
    'Waited in': waitsIn,
    'Held by the CPU limit': throttled > 0 && formatDuration(throttled),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [element('dt', {}, name), element('dd', {}, value)] : [],
  );
  return element('dl', {}, ...rows);
}

function stackOf({ stack, blamed }: PageStall, frames: readonly PageFrame[]): HTMLElement {
  if (stack.length === 0) return note('No stack is known for this stall.');
  const guilty = blamed === null ? null : placeOf(frames[blamed]);
  const items = stack.map((index) => {
    const frame = frames[index];
    const place = placeOf(frame);
    return element(
      'li',
      { class: place === guilty ? 'guilty' : frame.owner },
      nameOf(frame),
      span('place', place),
    );
  });
  return element('ol', { class: 'stack' }, ...items);
}

export function stallDetails(
  stall: PageStall,
  frames: readonly PageFrame[],
  reveal: () => void,
): HTMLElement {
  return div(
    'stall-details',
    titled('Stack', stackOf(stall, frames)),
    div(
      '',
      factsOf(stall),
      ...causesAndPhases(stall, stall.duration),
      button('Show on the timeline', reveal, { class: 'action' }),
    ),
  );
}

/** The user's own frame can lie under more of a library's than the stack's box has room for. */
export function scrollToBlamedFrame(details: HTMLElement): void {
  const frame = details.querySelector<HTMLElement>('.guilty');
  frame?.parentElement?.scrollTo(0, frame.offsetTop - frame.parentElement.clientHeight / 2);
}
