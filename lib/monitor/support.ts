import { tryBinding } from './addon.js';
import { whyNoTimers } from './timers.js';

export interface Support {
  /** Whether `monitor()` works at all. */
  native: boolean;
  /** Whether stalls and hang notices get stacks. */
  stacks: boolean;
  /** Whether timer lateness can be measured. */
  timers: boolean;
  /** One for each `false` above. */
  reasons: { native?: string; stacks?: string; timers?: string };
}

export function support(): Support {
  const reasons = findReasons();
  return { native: !reasons.native, stacks: !reasons.stacks, timers: !reasons.timers, reasons };
}

function findReasons(): Support['reasons'] {
  const addon = tryBinding();
  if (addon instanceof Error) return { native: addon.message, stacks: addon.message, timers: addon.message };
  const timers = whyNoTimers();
  return {
    ...(addon.missingSymbol && {
      stacks: `This Node does not export ${addon.missingSymbol}.`,
    }),
    ...(timers && { timers }),
  };
}
