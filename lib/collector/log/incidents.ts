import { heldUpByPart } from '../../analysis/held-up.js';
import { outOfHeapIn } from '../../analysis/out-of-heap.js';
import { incidentsOf } from '../../analysis/stall.js';
import type { Log } from '../../exporters/log-line.js';
import {
  hangLine,
  type Incident,
  type LeftOut,
  type LoggedThread,
  lateTimerLine,
  outOfHeapLine,
  type RequestStall,
  stallLine,
  suppressedLine,
} from '../../exporters/log-line-incidents.js';
import type { LateTimerRecord } from '../../model/census.js';
import { functionKey } from '../../model/names.js';
import type { HeldUpRecord } from '../../model/recording.js';
import type { Settings } from '../../model/register.js';
import type { FullHeap } from '../../model/usage.js';
import type { HeldUp } from '../../model/wait.js';
import { LateTimers } from './late-timers.js';

export const LOG_PERIOD_MS = 60_000;
/** Past the limit, a line is worth writing for something this many times longer than all before it. */
export const WORSE_BY_FACTOR = 2;
/** Generated code can have a new caller every time. */
const MOST_CALLERS = 100;
// While modules load and past the limit, only a hang that looks permanent is logged.
const LOADING_HANG_FACTOR = 10;
const HANG_PAST_LIMIT_MS = 30_000;

type LogSettings = Pick<Settings, 'stallThreshold' | 'logLimit' | 'hangAfter'>;

interface Period {
  timer: NodeJS.Timeout;
  stallLines: number;
  hangLines: number;
  timerLines: number;
  longestLogged: number;
  named: Set<string>;
  leftOut: Map<string, LeftOut>;
  hangsLeftOut: number;
}

function callerKey({ caller, culprit, kind, cause, activity }: Incident): string {
  const frame = caller ?? culprit;
  return frame ? functionKey(frame) : `${kind} ${cause} ${activity}`;
}

/** Logs a thread's stalls and hangs. Past the limit for a period, it folds repeats into counts. */
export class IncidentLog {
  readonly #thread: LoggedThread;
  readonly #settings: LogSettings;
  readonly #log: Log;
  readonly #lateTimers = new LateTimers((timer, block) => this.#logLateTimer(timer, block));
  #period: Period | undefined;
  /** The latest stretch to become a hang. It has a record each time that it is looked at. */
  #hang: { start: number; logged: boolean; counted: boolean } | undefined;

  constructor(thread: LoggedThread, settings: LogSettings, log: Log) {
    this.#thread = thread;
    this.#settings = settings;
    this.#log = log;
  }

  get isInPeriod(): boolean {
    return this.#period !== undefined;
  }

  /** Whether `endPeriod` would log a line. */
  get holdsCounts(): boolean {
    return this.#period !== undefined && this.#period.leftOut.size + this.#period.hangsLeftOut > 0;
  }

  /** Each request that was held up is on one line, so that lines can be added up. */
  addStall(stall: RequestStall, heldUp: readonly HeldUpRecord[] = []): void {
    const incidents = incidentsOf(stall, this.#settings.stallThreshold);
    const faults = incidents.filter(({ kind }) => kind !== 'loading' && kind !== 'expected');
    const shares = heldUpByPart(heldUp, faults);
    for (const [index, incident] of faults.entries()) this.#addIncident(incident, stall, shares[index]);
    this.#lateTimers.addStall(stall);
  }

  addLateTimer(timer: LateTimerRecord): void {
    this.#lateTimers.addTimer(timer);
  }

  addHang(stall: RequestStall, message: string): void {
    const { logLimit, hangAfter } = this.#settings;
    if (this.#hang?.start !== stall.start) this.#hang = { start: stall.start, logged: false, counted: false };
    const hang = this.#hang;
    if (hang.logged || stall.kind === 'expected') return;
    if (stall.kind === 'loading' && stall.duration < (hangAfter ?? 0) * LOADING_HANG_FACTOR) return;
    const period = this.#currentPeriod();
    const deservesLine = period.hangLines < logLimit || stall.duration >= HANG_PAST_LIMIT_MS;
    hang.logged = deservesLine && this.#log(hangLine(stall, message, this.#thread));
    if (hang.logged) period.hangLines++;
    else if (!hang.counted) period.hangsLeftOut++;
    hang.counted = true;
  }

  /** It happens once in a thread's life, so it does not count against the limit. */
  addOutOfHeap(stall: RequestStall, heap: FullHeap): void {
    this.#hang = { start: stall.start, logged: true, counted: true };
    if (this.#settings.logLimit > 0) this.#log(outOfHeapLine(outOfHeapIn(stall, heap), this.#thread));
  }

  endPeriod(): void {
    if (!this.#period) return;
    const { timer, leftOut, hangsLeftOut } = this.#period;
    clearTimeout(timer);
    this.#period = undefined;
    if (leftOut.size + hangsLeftOut > 0)
      this.#log(suppressedLine([...leftOut.values()], hangsLeftOut, this.#thread));
  }

  #addIncident(incident: Incident, stall: RequestStall, heldUp: HeldUp | undefined): void {
    const { logLimit } = this.#settings;
    if (logLimit === 0) return;
    const period = this.#currentPeriod();
    const { named, leftOut } = period;
    const caller = callerKey(incident);
    const key = named.has(caller) || named.size < MOST_CALLERS ? caller : '';
    const deservesLine =
      period.stallLines < logLimit ||
      (key !== '' && !named.has(key)) ||
      incident.duration >= period.longestLogged * WORSE_BY_FACTOR;
    if (key !== '') named.add(key);
    if (deservesLine && this.#log(stallLine(incident, stall, this.#thread, heldUp))) {
      period.stallLines++;
      period.longestLogged = Math.max(period.longestLogged, incident.duration);
      return;
    }
    const { stalls = 0, duration = 0, worst = incident } = leftOut.get(key) ?? {};
    leftOut.set(key, {
      stalls: stalls + 1,
      duration: duration + incident.duration,
      worst: incident.duration > worst.duration ? incident : worst,
    });
  }

  #logLateTimer(timer: LateTimerRecord, block: Incident): void {
    if (this.#settings.logLimit === 0) return;
    const period = this.#currentPeriod();
    if (period.timerLines < this.#settings.logLimit && this.#log(lateTimerLine(timer, block, this.#thread)))
      period.timerLines++;
  }

  #currentPeriod(): Period {
    this.#period ??= {
      timer: setTimeout(() => this.endPeriod(), LOG_PERIOD_MS),
      stallLines: 0,
      hangLines: 0,
      timerLines: 0,
      longestLogged: 0,
      named: new Set(),
      leftOut: new Map(),
      hangsLeftOut: 0,
    };
    return this.#period;
  }
}
