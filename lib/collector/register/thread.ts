import type { CodeSample } from '../../analysis/samples.js';
import { analyseStall } from '../../analysis/stall.js';
import type { Log } from '../../exporters/log-line.js';
import { DEFAULT_BUCKETS, seconds } from '../../exporters/metrics/catalogue.js';
import { createReader, type Reader, type ThreadMetrics } from '../../exporters/metrics/reader.js';
import { DEFAULT_WINDOW } from '../../exporters/metrics/recent.js';
import { hrtime } from '../../model/clock.js';
import type { EndedStallRecord, HangRecord, ProfileRecord } from '../../model/record.js';
import { Snapshot } from '../../model/snapshot.js';
import type { RequestContext } from '../../model/stall.js';
import type { SharedMemory } from '../../monitor/shared-memory.js';
import { SampleReader } from '../../source-maps/sample-reader.js';
import { IncidentLog } from './incidents.js';
import type { Settings, ThreadStart } from './protocol.js';

/** The collector's view of one of the process's threads. It never asks or wakes that thread. */
export class MeasuredThread {
  readonly threadId: number;
  readonly memory: SharedMemory;
  readonly incidents: IncidentLog;
  readonly #start: ThreadStart;
  readonly #hasContexts: boolean;
  readonly #samples = new SampleReader();
  readonly #reader: Reader | null;
  #endedAt: number | undefined;
  #elapsed = 0;

  constructor(start: ThreadStart, memory: SharedMemory, settings: Settings, log: Log) {
    this.threadId = start.threadId;
    this.memory = memory;
    this.incidents = new IncidentLog(start, settings, log);
    this.#start = start;
    this.#hasContexts = settings.context;
    const startedAt = Date.now() - (this.#now() - this.memory.startedAt);
    const lagWindow = settings.lagGauges ? DEFAULT_WINDOW : null;
    this.#reader =
      settings.port === null ? null : createReader({ buckets: DEFAULT_BUCKETS, lagWindow, startedAt });
  }

  /** Returns the record's samples. */
  add(record: EndedStallRecord | HangRecord | ProfileRecord): CodeSample[] {
    const samples = this.#samples.read(record);
    if (record.type === 'profile') return samples;
    const { threadId, threshold } = this.#start;
    const source = { threadId, threshold, hasContexts: this.#hasContexts, samples: () => samples };
    const stall = analyseStall<RequestContext>(record, source);
    if (record.type === 'hang') {
      this.incidents.addHang(stall);
    } else {
      this.#reader?.addStall(stall);
      this.incidents.addStall(stall);
    }
    return samples;
  }

  end(time: number): void {
    this.#endedAt = time;
    this.incidents.endPeriod();
  }

  /** Up to the start of the stretch in progress: how long its events wait is known only at its end. */
  snapshot(): Snapshot {
    const counters = this.memory.copyCounters(() => this.#now());
    const { elapsed, busy, phases, timers } = counters;
    this.#elapsed = Math.max(this.#elapsed, elapsed - (busy.open[0] ?? 0));
    return new Snapshot({
      ...counters,
      elapsed: this.#elapsed,
      busy: { ...busy, open: [] },
      phases: phases.map((phase) => ({ ...phase, open: [] })),
      timers: this.#start.timers ? timers : null,
    });
  }

  /** Only with a port. */
  read(): ThreadMetrics {
    const { totals, gauges } = (this.#reader as Reader).read(this.snapshot());
    const { pid, threadId, threshold } = this.#start;
    const now = this.#now();
    const busyFor = now - (this.memory.stretchStart ?? now);
    return {
      totals,
      gauges: { ...gauges, pid, threadId, unresponsive: busyFor < threshold ? 0 : seconds(busyFor) },
    };
  }

  /** On the thread's own timeline. */
  #now(): number {
    return this.#endedAt ?? hrtime() - this.#start.origin;
  }
}
