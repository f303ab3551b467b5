import { blamedFrame, isFault } from '../../analysis/diagnosis.js';
import { formatCount, formatDuration } from '../../model/format.js';
import { sum } from '../../model/numbers.js';
import type { BlockRecord, StallRecord } from '../../model/summary.js';
import { button, type Child, div, element, note, span } from './dom.js';
import { heldUpShares } from './latencies.js';
import { causesAndPhases, LEAST_SHARE, timeBand, titled } from './shares.js';
import { nameOf, ownerOf, placeOf, requestOf, styledTitle } from './wording.js';

function factsOf(stall: StallRecord): HTMLElement {
  const { kind, callbacks, longestCallback, context, waitsIn, throttled, unfinished } = stall;
  const facts = {
    Kind: unfinished ? `${kind}, still going on when the thread ended` : kind,
    Ran: callbacks > 0 && formatCount(callbacks, 'callback'),
    'Longest callback': callbacks > 0 && formatDuration(longestCallback),
    Request: requestOf(stall),
    Trace: context?.traceId,
    Activity: stall.activity,
    'Waited in': waitsIn,
    'Held by the CPU limit': throttled > 0 && formatDuration(throttled),
  };
  const rows = Object.entries(facts).flatMap(([name, value]) =>
    value ? [element('dt', {}, name), element('dd', {}, value)] : [],
  );
  return element('dl', {}, ...rows);
}

function stackOf(stall: BlockRecord): HTMLElement {
  const [{ stack }, blamed] = [stall, blamedFrame(stall)];
  if (stack.length === 0) return note('No stack is known for it.');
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

/** Longest first. One that has a stack shows it in `stackPanel` when it is chosen. */
function blocksOf({ blocks, duration }: StallRecord, stackPanel: HTMLElement): Child {
  if (blocks.length === 0) return false;
  const rows = blocks.map((block) => {
    const route = requestOf(block);
    const name = span(
      '',
      styledTitle(block.name),
      !block.name.startsWith(route) && span('muted', ` ${route}`),
    );
    const chooser = button(
      '',
      () => {
        stackPanel.replaceChildren(element('h3', {}, `Stack of ${block.name}`), stackOf(block));
        scrollToBlamedFrame(stackPanel);
      },
      { class: 'block' },
    );
    chooser.append(name);
    const hasChoice = blocks.length > 1 && block.stack.length > 0;
    return timeBand(hasChoice ? chooser : name, block.duration, duration, isFault(block) ? 'bad' : 'excused');
  });
  const rest = duration - sum(blocks, (block) => block.duration);
  const others =
    rest >= duration * LEAST_SHARE && timeBand(span('muted', 'Shorter callbacks'), rest, duration, 'busy');
  return titled('Blocks', div('bands blocks', ...rows, others));
}

export function stallDetails(stall: StallRecord, reveal: () => void): HTMLElement {
  const stackPanel = titled('Stack', stackOf(stall));
  return div(
    'stall-details',
    div('', blocksOf(stall, stackPanel), stackPanel),
    div(
      '',
      factsOf(stall),
      heldUpShares(stall.heldUp),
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
