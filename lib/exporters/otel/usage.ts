// Memory and CPU time, under the names of the semantic conventions where they have one.
import process from 'node:process';
import type { Attributes, BatchObservableCallback, Meter } from '@opentelemetry/api';
import { currentThreadId } from '../../monitor/thread-id.js';
import { seconds } from '../metrics/catalogue.js';
import { currentUsage } from '../metrics/usage.js';

const HEAP_USED = 'v8js.memory.heap.used';
const HEAP_LIMIT = 'loopscope.heap_limit';
const RESIDENT = 'process.memory.usage';
const CPU_TIME = 'process.cpu.time';

interface SdkMeterState {
  metricStorageRegistry?: Record<'_sharedRegistry', Map<string, unknown> | undefined> &
    Record<'_perCollectorRegistry', Map<unknown, Map<string, unknown>> | undefined>;
  _meterProviderSharedState?: { meterSharedStates?: Map<string, SdkMeterState> };
}

/**
 * Whether another meter of the provider has the instrument, so that a backend would add the two up. The API cannot
 * tell, so this looks into the SDK, and says no where that is built otherwise.
 */
function isReportedElsewhere(meter: Meter, name: string): boolean {
  const own: SdkMeterState | undefined = Reflect.get(meter, '_meterSharedState');
  return Array.from(own?._meterProviderSharedState?.meterSharedStates?.values() ?? []).some((other) => {
    const { _sharedRegistry, _perCollectorRegistry } = other.metricStorageRegistry ?? {};
    const tables = [_sharedRegistry, ...(_perCollectorRegistry?.values() ?? [])];
    const has = (instrument: string): boolean => tables.some((names) => names?.has(instrument));
    // Two of our own would each leave it to the other.
    return has(name) && !has(HEAP_LIMIT);
  });
}

/** Returns what stops it. */
export function observeUsage(meter: Meter, attributes: Attributes): () => void {
  const bytes = (description: string) => ({ unit: 'By', description });
  const heapUsed = meter.createObservableGauge(HEAP_USED, bytes('Heap in use, by space.'));
  const heapLimit = meter.createObservableGauge(HEAP_LIMIT, bytes("The limit of the thread's heap."));
  const external = meter.createObservableGauge(
    'loopscope.external_memory',
    bytes("The thread's buffers and strings outside its heap."),
  );
  const resident = meter.createObservableUpDownCounter(RESIDENT, bytes('Resident memory of the process.'));
  const cpuTime = meter.createObservableCounter(CPU_TIME, {
    unit: 's',
    description: 'CPU time of the process, by mode.',
  });

  const report: BatchObservableCallback = (result) => {
    const usage = currentUsage();
    result.observe(heapLimit, usage.heapLimit, attributes);
    result.observe(external, usage.external, attributes);
    if (!isReportedElsewhere(meter, HEAP_USED)) {
      for (const space of process.getBuiltinModule('node:v8').getHeapSpaceStatistics())
        result.observe(heapUsed, space.space_used_size, {
          ...attributes,
          'v8js.heap.space.name': space.space_name,
        });
    }
    if (currentThreadId() !== 0) return;
    if (usage.resident > 0 && !isReportedElsewhere(meter, RESIDENT))
      result.observe(resident, usage.resident, attributes);
    if (!isReportedElsewhere(meter, CPU_TIME)) {
      result.observe(cpuTime, seconds(usage.cpuUser), { ...attributes, 'cpu.mode': 'user' });
      result.observe(cpuTime, seconds(usage.cpuSystem), { ...attributes, 'cpu.mode': 'system' });
    }
  };
  const instruments = [heapUsed, heapLimit, external, resident, cpuTime];
  meter.addBatchObservableCallback(report, instruments);
  return () => meter.removeBatchObservableCallback(report, instruments);
}
