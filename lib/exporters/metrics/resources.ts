// How many resources of each type keep the loop alive.
import { RESOURCE_TYPES } from '../../model/resources.js';
import type { Family } from './families.js';
import type { ThreadMetrics } from './reader.js';

export const ACTIVE_RESOURCES = {
  name: 'active_resources',
  unit: '{resource}',
  help: 'Timers, handles and requests that keep the event loop alive, by type.',
  label: 'resource_type',
} as const;

const keyOf = (type: string): string => `${ACTIVE_RESOURCES.name} ${type}`;
const SERIES = RESOURCE_TYPES.map((type) => ({ suffix: '', labels: { [ACTIVE_RESOURCES.label]: type } }));

export const RESOURCE_FAMILY: Family = {
  name: `loopscope_${ACTIVE_RESOURCES.name}`,
  help: ACTIVE_RESOURCES.help,
  type: 'gauge',
  aggregator: 'sum',
  valuesIn: ({ gauges }) =>
    RESOURCE_TYPES.flatMap((type, index) =>
      keyOf(type) in gauges ? [[SERIES[index], gauges[keyOf(type)]]] : [],
    ),
};

/** `counts` are in the order of RESOURCE_TYPES. */
export function resourceGauges(counts: ArrayLike<number>): ThreadMetrics['gauges'] {
  return Object.fromEntries(RESOURCE_TYPES.map((type, index) => [keyOf(type), counts[index]]));
}
