// What the records of lib/model/census.ts must look like in a saved recording.
import type { CensusRecord } from '../../../model/census.js';
import { byName } from '../../../model/counters.js';
import { RESOURCE_TYPES } from '../../../model/resources.js';
import { oneOf, type Shape } from '../../../model/shape.js';

const numbers = (...names: string[]): Record<string, Shape> => byName(names, () => 'number');

const PLACE = {
  'place?': { function: 'string', file: 'string', ...numbers('line', 'column') },
} satisfies Shape;
const SCHEDULED = { name: 'string', ...PLACE } satisfies Shape;
const KIND = oneOf('timeout', 'interval');

export const CENSUS_ENTRIES: Record<CensusRecord['type'], Shape> = {
  timers: {
    timers: [
      {
        ...SCHEDULED,
        kind: KIND,
        ...numbers('id', 'delay', 'longestDelay', 'overflowed?', 'made', 'runs', 'time'),
        ...numbers('totalLateness', 'worstLateness', 'worstDue'),
        'behind?': numbers('id', 'time'),
      },
    ],
    immediates: [{ ...SCHEDULED, runs: 'number' }],
  },
  resources: {
    ...numbers('time', 'events'),
    resources: [
      {
        type: oneOf(...RESOURCE_TYPES),
        detail: 'string',
        ...PLACE,
        ...numbers('count', 'delay?', 'origin?'),
      },
    ],
  },
  exceptions: { ...SCHEDULED, error: 'string', ...numbers('count', 'duration') },
  lateTimer: { ...SCHEDULED, kind: KIND, ...numbers('delay', 'due', 'lateness') },
};
