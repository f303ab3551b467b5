// Node lists its handles, but not its Workers.
import { channel } from 'node:diagnostics_channel';
import type { Worker } from 'node:worker_threads';

let workers: WeakRef<Worker>[] = [];
/** Held, because Node lets go of a channel that nobody holds. */
let announcements: ReturnType<typeof channel> | undefined;

/** Those that were started since the first `noteWorkers()`, and have not ended. */
export function liveWorkers(): Worker[] {
  workers = workers.filter((each) => (each.deref()?.threadId ?? -1) >= 0);
  return workers.map((each) => each.deref() as Worker);
}

export function noteWorkers(): void {
  if (announcements) return;
  announcements = channel('worker_threads');
  announcements.subscribe((message) => {
    try {
      liveWorkers();
      workers.push(new WeakRef((message as { worker: Worker }).worker));
    } catch {
      // The program has broken a built-in.
    }
  });
}
