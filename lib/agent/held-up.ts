import { setImmediate } from 'node:timers';
import type { HeldUpRecord } from '../model/recording.js';
import type { RequestSource } from '../monitor/requests/requests.js';
import { waits } from '../monitor/wait-of.js';
import { quietly } from './start.js';

/** The loop is not made to turn for it. */
const afterPoll = (work: () => void): void => void setImmediate(quietly, work).unref();

/** Records the requests that each stall holds up. The code for it is loaded at the first late request. */
export function recordHeldUp(
  source: RequestSource,
  threshold: number,
  write: (record: HeldUpRecord) => void,
): void {
  source.onLate = (store) => {
    source.onLate = waits().heldUpRecorder(threshold, write, afterPoll);
    source.onLate(store);
  };
}
