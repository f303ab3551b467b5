// What must outlive a collector is kept in the recording, so that the next one goes on from there.
import { readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Values } from '../exporters/metrics/catalogue.js';
import type { SnapshotJSON } from '../model/snapshot-json.js';
import type { Handover } from './history/writer.js';

const FILE = 'ledger.json';

export type ThreadLabels = { process: string; thread: string };

/** The series of one pair of labels. */
export interface Row {
  labels: ThreadLabels;
  /** Of all threads that have had these labels. */
  totals: Values;
  /** When the last of them ended, in milliseconds on the system's steady clock. */
  leftAt: number;
}

export interface NamedThread {
  /** The `key` of its process's identity. */
  process: string;
  labels: ThreadLabels;
  /** Its row's totals have its counters up to here. */
  counted?: SnapshotJSON;
  countedWaits?: Values;
}

export interface Ledger {
  /** The problems that have been logged since this thread file's process became the leader. */
  warnings: { leader: string; problems: string[] };
  /** The one that the system chose for LOOPSCOPE_PORT=0. */
  port?: number;
  rows: Row[];
  /** By thread file. */
  threads: Record<string, NamedThread>;
  history?: Handover;
}

export function readLedger(folder: string): Ledger {
  try {
    return JSON.parse(readFileSync(join(folder, FILE), 'utf8'));
  } catch {
    return { warnings: { leader: '', problems: [] }, rows: [], threads: {} };
  }
}

export function saveLedger(folder: string, ledger: Ledger): void {
  try {
    writeFileSync(join(folder, `${FILE}.new`), JSON.stringify(ledger));
    renameSync(join(folder, `${FILE}.new`), join(folder, FILE));
  } catch {
    // With a full folder, the next collector goes on from the last one that fitted.
  }
}
