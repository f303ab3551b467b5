// Memory and CPU time, under the names that prom-client gives them.
import process from 'node:process';
import { cpuTimeOf, type Usage } from '../../model/usage.js';
import { seconds } from './catalogue.js';
import { type Family, gaugeFamily } from './families.js';
import type { ThreadMetrics } from './reader.js';

export type CurrentUsage = Omit<Usage, 'at'>;

const METRICS: { name: string; help: string; of(usage: CurrentUsage): number }[] = [
  { name: 'nodejs_heap_size_used_bytes', help: "The thread's heap in use.", of: ({ heapUsed }) => heapUsed },
  {
    name: 'nodejs_heap_size_limit_bytes',
    help: "The limit of the thread's heap.",
    of: ({ heapLimit }) => heapLimit,
  },
  {
    name: 'nodejs_external_memory_bytes',
    help: "The thread's buffers and strings outside its heap.",
    of: ({ external }) => external,
  },
  {
    name: 'process_resident_memory_bytes',
    help: 'Resident memory of the process.',
    of: ({ resident }) => resident,
  },
  {
    name: 'process_cpu_user_seconds_total',
    help: 'User CPU time of the process.',
    of: ({ cpuUser }) => seconds(cpuUser),
  },
  {
    name: 'process_cpu_system_seconds_total',
    help: 'System CPU time of the process.',
    of: ({ cpuSystem }) => seconds(cpuSystem),
  },
  {
    name: 'process_cpu_seconds_total',
    help: 'User and system CPU time of the process.',
    of: (usage) => seconds(cpuTimeOf(usage)),
  },
];

const isOfProcess = (name: string): boolean => name.startsWith('process_');

export const USAGE_FAMILIES: readonly Family[] = METRICS.map(({ name, help }) => ({
  ...gaugeFamily(name, name, help, 'sum'),
  type: name.endsWith('_total') ? 'counter' : 'gauge',
}));

/** Only a main thread has those of the process, so that a sum over threads counts them once. */
export function usageGauges(usage: CurrentUsage, threadId: number): ThreadMetrics['gauges'] {
  const isKnown = (name: string): boolean =>
    isOfProcess(name) ? threadId === 0 && usage.resident > 0 : usage.heapLimit > 0;
  return Object.fromEntries(
    METRICS.filter(({ name }) => isKnown(name)).map(({ name, of }) => [name, of(usage)]),
  );
}

function residentMemory(): number {
  try {
    return process.memoryUsage.rss();
  } catch {
    // It needs a descriptor, and a scrape must not fail when there is none to spare.
    return 0;
  }
}

/** Of the calling thread. */
export function currentUsage(): CurrentUsage {
  const heap = process.getBuiltinModule('node:v8').getHeapStatistics();
  const { user, system } = process.cpuUsage();
  return {
    heapUsed: heap.used_heap_size,
    heapLimit: heap.heap_size_limit,
    external: heap.external_memory,
    resident: residentMemory(),
    cpuUser: user / 1000,
    cpuSystem: system / 1000,
  };
}
