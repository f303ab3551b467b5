import { setImmediate as turn } from 'node:timers/promises';
import type { Mechanism, Scheduler } from './mechanisms.js';

/**
 * Schedules `batch` calls at a time, each batch from the last call of the one before. `more` says
 * how many batches to run before it is asked again, and 0 to stop.
 */
export async function drive(mechanism: Mechanism, batch: number, more: () => number): Promise<void> {
  const scheduler = await new Promise<Scheduler>((resolve) => {
    let callsLeft = 1;
    let batchesLeft = 1;
    const created = mechanism.create(run);
    function run(): void {
      if (--callsLeft > 0) return;
      if (--batchesLeft === 0) batchesLeft = more();
      callsLeft = batch;
      if (batchesLeft === 0) resolve(created);
      else for (let index = 0; index < batch; index++) created.schedule();
    }
    run();
  });
  scheduler.close?.();
  await turn();
}
