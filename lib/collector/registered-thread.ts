import { analyseStall } from '../analysis/stall.js';
import type { Log } from '../exporters/log-line.js';
import type { LiveRecord } from '../model/recording.js';
import type { RegisteredStart } from '../model/register.js';
import type { RequestContext } from '../model/stall.js';
import type { ThreadSeries } from './endpoint/metrics.js';
import type { RecentProfile } from './endpoint/recent-profile.js';
import { IncidentLog } from './log/incidents.js';
import { PoolLog } from './log/pool-log.js';
import type { ThreadReader } from './thread-reader.js';

/** Only with a port. */
export interface Served {
  series: ThreadSeries;
  profile: RecentProfile;
}

/** Passes the records of a thread under `register` to the log, the metrics and the profile. */
export class RegisteredThread {
  readonly reader: ThreadReader<RegisteredStart>;
  readonly incidents: IncidentLog;
  readonly #pool: PoolLog;
  readonly #served: Served | undefined;
  #isInHang = false;

  constructor(reader: ThreadReader<RegisteredStart>, log: Log, served: Served | undefined) {
    this.reader = reader;
    this.incidents = new IncidentLog(reader.start, reader.start.settings, log);
    this.#pool = new PoolLog(reader.start.pid, log);
    this.#served = served;
  }

  /** Whether a new collector would log again what this one has logged. */
  get remembersLines(): boolean {
    return this.#isInHang || this.incidents.isInPeriod || this.#pool.isInPeriod;
  }

  add(record: LiveRecord): void {
    const { start, memory } = this.reader;
    const { threadId, threshold, settings } = start;
    if (record.type === 'pool' && settings.logLimit > 0) this.#pool.add(record, memory.poolSize);
    if (!('samples' in record)) return;
    const samples = this.reader.samples.read(record);
    if (record.type === 'profile') {
      const { profile, series } = this.#served ?? {};
      if (series) profile?.add({ process: series.labels.process, thread_id: String(threadId) }, samples);
      return;
    }
    const source = { threadId, threshold, hasContexts: settings.context !== false, samples: () => samples };
    const stall = analyseStall<RequestContext>(record, source);
    this.#isInHang = record.type === 'hang';
    if (record.type === 'hang') {
      this.incidents.addHang(stall, record.message);
    } else {
      this.#served?.series.addStall(stall);
      this.incidents.addStall(stall);
    }
  }
}
