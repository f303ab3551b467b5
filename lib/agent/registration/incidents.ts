import { statSync } from 'node:fs';
import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { type Monitor, monitor, type Stall } from '../../index.js';
import { formatCount } from '../../model/format.js';
import { log } from './log.js';
import type { Settings } from './settings.js';

const PERIOD = 60_000;
// During start-up and past the limit, only a hang that looks permanent is worth a line.
const START_UP_PATIENCE = 10;
const HANG_AFTER_PAST_LIMIT = 30_000;

const rounded = (ms: number): number => Math.round(ms * 1000) / 1000;

function timeSpent(times: Record<string, number>): Record<string, number> {
  const entries = Object.entries(times).map(([name, time]) => [name, rounded(time)] as const);
  return Object.fromEntries(entries.filter(([, time]) => time > 0));
}

function logStall(stall: Stall): boolean {
  const { phase, iteration, start, duration, cause, culprit, exact, phases, causes } = stall;
  return log('warn', 'stall', String(stall), {
    phase,
    iteration,
    start: rounded(start),
    duration: rounded(duration),
    cause,
    culprit,
    exact,
    phases: timeSpent(phases),
    causes: timeSpent(causes),
  });
}

/** Logs a thread's stalls and hangs, up to a limit in each period, and then how many it left out. */
export class IncidentLog {
  readonly #settings: Settings;
  #startedAt = Infinity;
  #periodEnd = -Infinity;
  #logged = { stalls: 0, hangs: 0 };
  #leftOut = { stalls: 0, hangs: 0, longest: 0 };
  #timer: NodeJS.Timeout | undefined;
  /** Hang notices are written natively, so the way to hold them back is a monitor that waits longer. */
  #hangs: { after: number; watcher: Monitor } | undefined;

  constructor(settings: Settings) {
    this.#settings = settings;
    this.#watchHangs();
    process.on('exit', () => this.#logLeftOut());
  }

  endStartUp(): void {
    this.#startedAt = performance.now();
    this.#watchHangs();
  }

  add(stall: Stall): void {
    // An ES module is evaluated in the I/O callback that finished reading it.
    if (stall.start < this.#startedAt && (stall.phase === 'main' || stall.phase === 'poll')) return;
    const { logLimit, hangAfter } = this.#settings;
    const noticed = stall.duration >= (this.#hangs?.after ?? Infinity);
    const now = performance.now();
    if (now >= this.#periodEnd) {
      this.#endPeriod();
      this.#periodEnd = now + PERIOD;
    }

    if (noticed) this.#logged.hangs++;
    else if (stall.duration >= (hangAfter ?? Infinity)) this.#leftOut.hangs++;
    this.#watchHangs();
    if (this.#logged.stalls < logLimit && logStall(stall)) {
      this.#logged.stalls++;
    } else {
      this.#leftOut.stalls++;
      this.#leftOut.longest = Math.max(this.#leftOut.longest, rounded(stall.duration));
    }
    if (this.#logged.stalls >= logLimit || this.#leftOut.stalls > 0) {
      this.#timer ??= setTimeout(() => this.#endPeriod(), this.#periodEnd - now).unref();
    }
  }

  #endPeriod(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#logLeftOut();
    this.#logged = { stalls: 0, hangs: 0 };
    this.#periodEnd = -Infinity;
    this.#watchHangs();
  }

  #logLeftOut(): void {
    const { stalls, hangs } = this.#leftOut;
    if (stalls + hangs === 0) return;
    const msg = `${formatCount(stalls, 'stall')} and ${formatCount(hangs, 'hang')} were not logged`;
    if (log('warn', 'suppressed', msg, this.#leftOut)) this.#leftOut = { stalls: 0, hangs: 0, longest: 0 };
  }

  #watchHangs(): void {
    const { hangAfter, logLimit, stallThreshold } = this.#settings;
    if (hangAfter === null) return;
    const after = Math.max(
      hangAfter * (this.#startedAt === Infinity ? START_UP_PATIENCE : 1),
      this.#logged.hangs >= logLimit ? HANG_AFTER_PAST_LIMIT : 0,
    );
    const previous = this.#hangs;
    if (after === previous?.after) return;
    this.#hangs = { after, watcher: monitor({ stallThreshold, timers: false, hang: { after } }) };
    previous?.watcher.stop();
    // monitor() has just called fstat on stderr. While the latest stat is of a pipe, Node's
    // realpath stops following symbolic links, and the application would load the wrong modules.
    statSync(process.execPath, { throwIfNoEntry: false });
  }
}
