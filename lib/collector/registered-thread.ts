import { analyseStall } from '../analysis/stall.js';
import type { Log } from '../exporters/log-line.js';
import type { HangRecord } from '../model/record.js';
import type { LiveRecord } from '../model/recording.js';
import type { RegisteredStart } from '../model/register.js';
import type { RequestContext } from '../model/stall.js';
import type { ThreadSeries } from './endpoint/metrics.js';
import type { RecentProfile } from './endpoint/recent-profile.js';
import { HeldStalls } from './log/held-stalls.js';
import { IncidentLog } from './log/incidents.js';
import { PoolLog } from './log/pool-log.js';
import type { ThreadReader } from './thread-reader.js';

/** Only with a port. */
export interface Served {
  series: ThreadSeries;
  profile: RecentProfile;
}

/** Earlier records of a stall are for the history. The watchdog's sum is made apart, so it can differ a little. */
function isLoggedHang(
  { duration, times }: HangRecord,
  { hangAfter, logLimit }: RegisteredStart['settings'],
): boolean {
  return hangAfter !== null && logLimit > 0 && duration - (times?.suspended ?? 0) >= 0.99 * hangAfter;
}

/** Passes the records of a thread under `register` to the log, the metrics and the profile. */
export class RegisteredThread {
  readonly reader: ThreadReader<RegisteredStart>;
  readonly #incidents: IncidentLog;
  readonly #held = new HeldStalls((stall, heldUp) => this.#incidents.addStall(stall, heldUp));
  readonly #pool: PoolLog;
  readonly #served: Served | undefined;
  #isInHang = false;

  constructor(reader: ThreadReader<RegisteredStart>, log: Log, served: Served | undefined) {
    this.reader = reader;
    this.#incidents = new IncidentLog(reader.start, reader.start.settings, log);
    this.#pool = new PoolLog(reader.start.pid, log);
    this.#served = served;
  }

  /** Whether a new collector would log again what this one has logged. */
  get remembersLines(): boolean {
    return this.#isInHang || this.holdsStalls || this.#incidents.isInPeriod || this.#pool.isInPeriod;
  }

  get holdsStalls(): boolean {
    return !this.#held.isEmpty;
  }

  /** Whether `flush` would log a line. */
  get holdsLines(): boolean {
    return this.holdsStalls || this.#incidents.holdsCounts;
  }

  /** After the records of each poll. */
  logHeldStalls(): void {
    this.#held.release(this.reader.takenAt, this.reader.sleptAt);
  }

  flush(): void {
    this.#held.release();
    this.#incidents.endPeriod();
  }

  add(record: LiveRecord): void {
    const { start, memory } = this.reader;
    const { threadId, threshold, settings } = start;
    if (record.type === 'pool' && settings.logLimit > 0) this.#pool.add(record, memory.poolSize);
    if (record.type === 'lateTimer') this.#incidents.addLateTimer(record);
    if (record.type === 'heldUp') this.#held.addRecord(record);
    if (!('samples' in record)) return;
    const samples = this.reader.samples.read(record);
    if (record.type === 'profile') {
      const { profile, series } = this.#served ?? {};
      if (series) profile?.add({ process: series.labels.process, thread_id: String(threadId) }, samples);
      return;
    }
    if (record.type === 'hang' && !record.outOfHeap && !isLoggedHang(record, settings)) return;
    const source = { threadId, threshold, hasContexts: settings.context !== false, samples: () => samples };
    const stall = analyseStall<RequestContext>(record, source);
    this.#isInHang = record.type === 'hang';
    if (record.type === 'hang') {
      this.#held.release();
      if (record.outOfHeap) this.#incidents.addOutOfHeap(stall, record.outOfHeap);
      else this.#incidents.addHang(stall, record.message);
    } else {
      this.#served?.series.addStall(stall);
      this.#held.addStall(stall);
      if (!this.reader.cell('hasServer')) this.#held.release();
    }
  }
}
