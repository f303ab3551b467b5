// The times of --since, --until and --at.
import { DAY_MS, HOUR_MS, MINUTE_MS, type Period } from '../model/history.js';
import { UsageError } from './usage.js';

const UNITS: Record<string, number> = { s: 1000, m: MINUTE_MS, h: HOUR_MS, d: DAY_MS };
const AGO = /^(\d+(?:\.\d+)?)([smhd])$/;
const TIME_OF_DAY = /^([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?$/;
const ISO = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/;
/** On each side of `--at`. */
const AROUND_MS = 5 * MINUTE_MS;

export const PERIOD_FLAGS = {
  since: { type: 'string' },
  until: { type: 'string' },
  at: { type: 'string' },
} as const;

export type PeriodFlags = { [Name in keyof typeof PERIOD_FLAGS]?: string };

/** A time of day is the last one up to `latest`. */
function instantOf(flag: string, text: string, latest: number, now: number): number {
  const [ago, clock, iso] = [AGO, TIME_OF_DAY, ISO].map((pattern) => pattern.exec(text));
  if (ago) return Math.max(0, now - Number(ago[1]) * UNITS[ago[2]]);
  if (clock) {
    const date = new Date(latest);
    const onDate = (): number => date.setHours(Number(clock[1]), Number(clock[2]), Number(clock[3] ?? 0), 0);
    if (onDate() > latest) date.setDate(date.getDate() - 1);
    return onDate();
  }
  // Date.parse takes the 30th of February for a day in March.
  const isDate = iso && new Date(iso[1]).toJSON()?.startsWith(iso[1]);
  const instant = isDate ? Date.parse(`${iso[1]}T${iso[2] ?? '00:00'}${iso[3] ?? ''}`) : Number.NaN;
  if (Number.isNaN(instant))
    throw new UsageError(`${flag} must be a time such as 10m, 03:00 or 2027-01-02T03:00; received "${text}"`);
  return instant;
}

/** `end` is where the history ends. `names` are the flags as the user knows them. */
export function periodOf(
  { since, until, at }: PeriodFlags,
  end: number,
  names = ['--since', '--until'],
  now = Date.now(),
): Period {
  if (at !== undefined) {
    if (since !== undefined || until !== undefined)
      throw new UsageError('--at cannot go with --since or --until');
    const instant = instantOf('--at', at, end + AROUND_MS, now);
    return { from: instant - AROUND_MS, to: instant + AROUND_MS };
  }
  const from = since === undefined ? -Infinity : instantOf(names[0], since, end, now);
  const latest = since === undefined ? end + AROUND_MS : from + DAY_MS;
  const to = until === undefined ? Infinity : instantOf(names[1], until, latest, now);
  if (to <= from) throw new UsageError(`"${until}" is not later than "${since}"`);
  return { from, to };
}
