// How a stall and its blocks print, as text and as JSON.
import { inspect } from 'node:util';
import { formatCount, formatDuration, formatFrame, printable } from '../model/format.js';
import { routeOf, viaOf } from '../model/names.js';
import type { Charge, StallFacts } from '../model/stall.js';

/** Only a whole stall can be an overload, and only that needs `longestCallback`. */
export function describeCharge(stall: Charge & Partial<Pick<StallFacts, 'longestCallback'>>): string {
  const { duration, phase, cause, kind, exact, callbacks, longestCallback = 0, context } = stall;
  const what = `Stall of ${formatDuration(duration)} (${phase}, ${cause})`;
  if (kind === 'loading') return `${what} loading modules`;
  const activity = stall.activity && printable(stall.activity);
  if (kind === 'overload') {
    const many = `from ${formatCount(callbacks, 'callback')}, the longest ${formatDuration(longestCallback)}`;
    return `${what} ${many}${activity ? `: ${activity}` : ''}`;
  }
  const frame = stall.caller ?? stall.culprit;
  const who = frame && `${exact ? 'in' : 'in or under'} ${formatFrame(frame)}${viaOf(stall)}`;
  const route = routeOf(context);
  return [
    what,
    who ?? (activity ? `in ${activity}` : 'with no known culprit'),
    route && `for ${printable(route)}`,
    kind === 'expected' && '(expected)',
  ]
    .filter(Boolean)
    .join(' ');
}

/** The user's own store may be circular, as a request is. */
function toJSON(this: Charge): object {
  try {
    JSON.stringify(this.context);
    return { ...this };
  } catch {
    return { ...this, context: undefined };
  }
}

function toText(this: StallFacts): string {
  return describeCharge(this);
}

/** A stall's prototype. */
export const STALL_PRINTING = { toJSON, toString: toText, [inspect.custom]: toText };

/** Makes an object with getters show their values. */
export function printsAsData(target: object): object {
  return Object.defineProperties(target, {
    toJSON: { value: toJSON },
    [inspect.custom]: { value: () => ({ ...target }) },
  });
}
