// What a report says of a history beside its figures. A browser uses it too.
import { formatBytes, formatCount, formatDuration } from './format.js';
import type { ContainerMemory } from './usage.js';

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** In milliseconds since 1970. Either end may be infinite. */
export interface Period {
  from: number;
  to: number;
}

export interface ProcessEvent {
  /** In milliseconds since 1970. */
  at: number;
  pid: number;
  script: string;
  /**
   * A `restart` follows the end of a process with the same script. A process that was `killed` ran no exit
   * listener. Of one that was `lost`, nothing more is known.
   */
  type: 'start' | 'restart' | 'exit' | 'killed' | 'lost';
  exitCode?: number;
  /** What `killed` it, where that is known. */
  signal?: string;
  /** The last reading, of a process under a memory limit whose end has no other explanation. */
  containerMemory?: ContainerMemory;
}

export interface HistoryFacts {
  /** Of the zone in which the report gives times, in minutes ahead of UTC. */
  utcOffset: number;
  /** In order. */
  events: ProcessEvent[];
  /** Null if all of it is in full detail. */
  thinned: { until: number; slotMs: number; sampleMs: number; droppedThreads: number } | null;
}

/** As in "2027-01-02 03:00:12". */
export function formatDate(instant: number, utcOffset: number, decimals = 0): string {
  const text = new Date(instant + utcOffset * MINUTE_MS).toISOString().replace('T', ' ');
  return text.slice(0, decimals > 0 ? 20 + decimals : 19);
}

export function formatZone(utcOffset: number): string {
  const size = new Date(Math.abs(utcOffset) * MINUTE_MS).toISOString().slice(11, 16);
  return utcOffset === 0 ? 'UTC' : `UTC${utcOffset > 0 ? '+' : '-'}${size}`;
}

export function formatPeriod({ from, to }: Period, utcOffset: number): string {
  const [first, last] = [from, to].map((instant) => formatDate(instant, utcOffset));
  const isOneDay = first.slice(0, 10) === last.slice(0, 10);
  return `${first} to ${isOneDay ? last.slice(11) : last} ${formatZone(utcOffset)}`;
}

export const describeContainerMemory = ({ used, limit }: ContainerMemory): string =>
  `${formatBytes(used)} of the container's ${formatBytes(limit)} in use`;

export function describeEvent({
  type,
  exitCode,
  signal,
  containerMemory,
}: Omit<ProcessEvent, 'at' | 'pid' | 'script'>): string {
  const what = {
    start: 'started',
    restart: 'restarted',
    exit: exitCode === undefined ? 'exited' : `exited with code ${exitCode}`,
    killed: signal ? `was ended by ${signal}` : 'was killed',
    lost: 'was last seen',
  }[type];
  return containerMemory ? `${what} with ${describeContainerMemory(containerMemory)}` : what;
}

export function describeThinning({ thinned, utcOffset }: HistoryFacts): string[] {
  if (!thinned) return [];
  const { until, slotMs, droppedThreads } = thinned;
  const sentences = [
    `Up to ${formatDate(until, utcOffset)}, this has the totals and each culprit's longest stall for every ${formatDuration(slotMs)}. A shorter window may have more detail.`,
  ];
  if (droppedThreads > 0)
    sentences.push(`Those hours leave out ${formatCount(droppedThreads, 'short-lived thread')}.`);
  return sentences;
}
