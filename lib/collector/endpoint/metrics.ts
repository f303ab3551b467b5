// The metrics of all threads of an application.
import { existsSync } from 'node:fs';
import { type CountedStall, DEFAULT_BUCKETS, seconds } from '../../exporters/metrics/catalogue.js';
import {
  addValues,
  subtractValues,
  valuesOfStall,
  valuesOfWindow,
  zeroStalls,
} from '../../exporters/metrics/cumulative.js';
import { exposition } from '../../exporters/metrics/exposition.js';
import { gaugeFamily, LAG_FAMILIES, ownFamilies } from '../../exporters/metrics/families.js';
import { gaugeReader, type ThreadMetrics } from '../../exporters/metrics/reader.js';
import { DEFAULT_WINDOW } from '../../exporters/metrics/recent.js';
import { resourceGauges } from '../../exporters/metrics/resources.js';
import { USAGE_FAMILIES, usageGauges } from '../../exporters/metrics/usage.js';
import { queueGauges, waitValues } from '../../exporters/metrics/waits.js';
import { hrtime } from '../../model/clock.js';
import { endedPart } from '../../model/counters.js';
import type { RegisteredStart } from '../../model/register.js';
import { Snapshot } from '../../model/snapshot.js';
import { binding } from '../../monitor/addon.js';
import type { Ledger, NamedThread, Row, ThreadLabels } from '../ledger.js';
import type { ThreadReader } from '../thread-reader.js';
import { Names } from './names.js';

/** A watchdog looks at least ten times a second, unless its process has been stopped. */
const STOPPED_AFTER_MS = 1000;
const WANTED = { counters: true, buckets: DEFAULT_BUCKETS };

const writeMetrics = exposition([
  ...ownFamilies(DEFAULT_BUCKETS),
  gaugeFamily(
    'unresponsive',
    'loopscope_unresponsive_seconds',
    'How long the stall in progress has lasted, or the process has been stopped.',
  ),
  gaugeFamily('pid', 'loopscope_pid', 'The id of the process that has these labels now.'),
  gaugeFamily('threadId', 'loopscope_thread_id', 'The threadId of the thread that has these labels now.'),
  gaugeFamily('lost', 'loopscope_lost_records', 'Stalls and samples that the thread had no room to record.'),
  gaugeFamily('missing', 'loopscope_missing_processes', 'Processes with a thread that cannot be measured.'),
  ...USAGE_FAMILIES,
  ...LAG_FAMILIES,
]);

export class ThreadSeries {
  readonly row: Row;
  readonly #reader: ThreadReader<RegisteredStart>;
  readonly #named: NamedThread;
  readonly #gaugesOf: (now: Snapshot) => ThreadMetrics['gauges'];
  #counted: Snapshot | undefined;

  constructor(reader: ThreadReader<RegisteredStart>, named: NamedThread, row: Row) {
    this.row = row;
    this.#reader = reader;
    this.#named = named;
    const startedAt = reader.wallOrigin() + reader.memory.startedAt;
    this.#gaugesOf = gaugeReader(startedAt, reader.start.settings.lagGauges ? DEFAULT_WINDOW : null);
    row.totals = addValues(row.totals, zeroStalls());
    try {
      this.#counted = named.counted && Snapshot.fromJSON(named.counted);
    } catch {
      // It was copied while the loop wrote. To count it twice would be worse than to skip ahead.
      this.#counted = this.#snapshot();
    }
  }

  get labels(): ThreadLabels {
    return this.row.labels;
  }

  addStall(stall: CountedStall): void {
    this.row.totals = addValues(this.row.totals, valuesOfStall(stall));
  }

  /** Brings the row's totals up to date, and returns the gauges. */
  read(): ThreadMetrics['gauges'] {
    const snapshot = this.#snapshot();
    const window = this.#counted ? snapshot.since(this.#counted) : snapshot;
    this.row.totals = addValues(this.row.totals, valuesOfWindow(window, WANTED));
    this.#counted = snapshot;
    this.#named.counted = snapshot.toJSON();
    const waits = waitValues(this.#reader.waits);
    this.row.totals = addValues(this.row.totals, subtractValues(waits, this.#named.countedWaits));
    this.#named.countedWaits = waits;

    const reader = this.#reader;
    const { pid, threadId, threshold } = reader.start;
    const now = reader.now();
    const busyFor = now - (reader.memory.stretchStart ?? now);
    const silentFor = now - (reader.cell('lastSeen') || now);
    const stuckFor = Math.max(
      busyFor < threshold ? 0 : busyFor,
      silentFor < STOPPED_AFTER_MS ? 0 : silentFor,
    );
    const lost = reader.cell('lostRecords');
    const census = reader.memory.cells.subarray(binding().layout.resources);
    return {
      ...(census[0] ? resourceGauges(census.subarray(1)) : {}),
      ...this.#gaugesOf(snapshot),
      ...queueGauges(reader.waits, now),
      ...usageGauges(reader.memory.usage, threadId),
      pid,
      threadId,
      lost,
      unresponsive: seconds(stuckFor),
    };
  }

  /** Up to the start of the stretch in progress: how long its events wait is known only at its end. */
  #snapshot(): Snapshot {
    const counters = endedPart(this.#reader.counters().counters);
    const { elapsed, timers } = counters;
    return new Snapshot({
      ...counters,
      elapsed: Math.max(this.#counted?.elapsed ?? 0, elapsed),
      timers: this.#reader.start.settings.timers ? timers : null,
    });
  }
}

export class Metrics {
  readonly #names: Names;
  /** By thread file, oldest first. */
  readonly #threads = new Map<string, ThreadSeries>();

  constructor(ledger: Ledger) {
    this.#names = new Names(ledger, hrtime);
    for (const file of Object.keys(ledger.threads)) if (!existsSync(file)) this.#names.leave(file);
  }

  add(reader: ThreadReader<RegisteredStart>): ThreadSeries {
    const { thread, row } = this.#names.join(reader.path, reader.start.identity, reader.start.threadId);
    const series = new ThreadSeries(reader, thread, row);
    this.#threads.set(reader.path, series);
    return series;
  }

  remove({ path }: ThreadReader): void {
    this.#threads.get(path)?.read();
    this.#threads.delete(path);
    this.#names.leave(path);
  }

  /** In Prometheus's text format. Where two threads share labels, the gauges are the newer one's. */
  scrape(missingProcesses: number): string {
    const gauges = new Map(Array.from(this.#threads.values(), (series) => [series.row, series.read()]));
    return writeMetrics([
      ...this.#names.currentRows().map((row) => ({
        labels: row.labels,
        reading: { totals: row.totals, gauges: gauges.get(row) ?? {} },
      })),
      { labels: {}, reading: { totals: {}, gauges: { missing: missingProcesses } } },
    ]);
  }
}
