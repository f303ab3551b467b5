// What the records of lib/model/census.ts must look like in a saved recording.
import type { CensusRecord } from '../../../model/census.js';
import { RESOURCE_TYPES } from '../../../model/resources.js';
import { all, oneOf, type Shape } from '../../../model/shape.js';

const PLACE = {
  'place?': { function: 'string', file: 'string', ...all('number', 'line', 'column') },
} satisfies Shape;
const SCHEDULED = { name: 'string', ...PLACE } satisfies Shape;
const KIND = oneOf('timeout', 'interval');

export const CENSUS_ENTRIES: Record<CensusRecord['type'], Shape> = {
  timers: {
    timers: [
      {
        ...SCHEDULED,
        kind: KIND,
        ...all('number', 'id', 'delay', 'longestDelay', 'overflowed?', 'made', 'runs', 'time'),
        ...all('number', 'totalLateness', 'worstLateness', 'worstDue'),
        'behind?': all('number', 'id', 'time'),
      },
    ],
    immediates: [{ ...SCHEDULED, runs: 'number' }],
  },
  resources: {
    ...all('number', 'time', 'events'),
    resources: [
      {
        type: oneOf(...RESOURCE_TYPES),
        detail: 'string',
        ...PLACE,
        ...all('number', 'count', 'delay?', 'origin?'),
      },
    ],
  },
  exceptions: { ...SCHEDULED, error: 'string', ...all('number', 'count', 'duration') },
  lateTimer: { ...SCHEDULED, kind: KIND, ...all('number', 'delay', 'due', 'lateness') },
};
