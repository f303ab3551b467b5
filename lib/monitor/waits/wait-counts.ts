// Fills the histograms of how long requests and connections waited.
import { OTHER_ROUTES, type WaitTable } from '../../model/wait-table.js';
import type { RequestSource } from '../requests/requests.js';

export function countRequestWaits(source: RequestSource, table: WaitTable): void {
  let drawn: { row: number; queued: number } | undefined;
  let skipped = 0;
  function addSkipped(count: number): void {
    skipped += count;
    if (!drawn) return;
    table.addRequest(drawn.row, drawn.queued, skipped);
    skipped = 0;
  }

  source.onAnswer = (store) => {
    const { queued } = store;
    if (!(queued >= 0)) return;
    const row = table.rowOf(store.name() ?? OTHER_ROUTES);
    table.addRequest(row, queued);
    if (!store.isDrawn) return;
    drawn = { row, queued };
    addSkipped(0);
  };
  source.onSkipped = addSkipped;
}

export function countConnectionWaits(source: RequestSource, table: WaitTable): void {
  source.onAccept = ({ at, wait, queueLength, queueLimit }) => {
    table.addConnection(wait);
    if (queueLimit > 0) table.noteQueue(at, queueLength, queueLimit);
  };
}
