import { blamedFrame } from '../../analysis/diagnosis.js';
import { formatCount, formatDuration } from '../../model/format.js';
import type { StallRecord } from '../../model/summary.js';
import { button, div, element, note, span } from './dom.js';
import { causesAndPhases, titled } from './shares.js';
import { nameOf, ownerOf, placeOf, requestOf } from './wording.js';

function factsOf(stall: StallRecord): HTMLElement {
  const { kind, callbacks, longestCallback, context, waitsIn, throttled, unfinished } = stall;
  const facts = {
    Kind: unfinished ? `${kind}, still going on when the thread ended` : kind,
    Ran: callbacks > 0 && formatCount(callbacks, 'callback'),
    'Longest callback': callbacks > 0 && formatDuration(longestCallback),
    Request: requestOf(stall),
    Trace: context?.traceId,
    'Waited in': waitsIn,
    'Held by the CPU limit': throttled > 0 && formatDuration(throttled),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [element('dt', {}, name), element('dd', {}, value)] : [],
  );
  return element('dl', {}, ...rows);
}

function stackOf(stall: StallRecord): HTMLElement {
  const [{ stack }, blamed] = [stall, blamedFrame(stall)];
  if (stack.length === 0) return note('No stack is known for this stall.');
  const guilty = blamed && placeOf(blamed);
  const items = stack.map((frame) => {
    const place = placeOf(frame);
    return element(
      'li',
      { class: place === guilty ? 'guilty' : ownerOf(frame) },
      nameOf(frame),
      span('place', place),
    );
  });
  return element('ol', { class: 'stack' }, ...items);
}

export function stallDetails(stall: StallRecord, reveal: () => void): HTMLElement {
  return div(
    'stall-details',
    titled('Stack', stackOf(stall)),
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
