import type { Attributes, Tracer } from '@opentelemetry/api';
import type { Stall } from '../../index.js';
import { seconds } from '../metrics/catalogue.js';
import { wallClockOf } from '../metrics/wall-clock.js';
import { hrTimeOf } from './time.js';

function shares(prefix: string, times: Record<string, number>): Attributes {
  const spent = Object.entries(times).filter(([, time]) => time > 0);
  return Object.fromEntries(spent.map(([name, time]) => [`${prefix}.${name}`, seconds(time)]));
}

export function traceStall(tracer: Tracer, stall: Stall, attributes: Attributes): void {
  const { culprit } = stall;
  const start = wallClockOf(stall.start);
  const span = tracer.startSpan('event loop stall', {
    // A stall holds up every request in flight, and belongs to none.
    root: true,
    startTime: hrTimeOf(start),
    attributes: {
      ...attributes,
      'thread.id': stall.threadId,
      'loopscope.phase': stall.phase,
      'loopscope.cause': stall.cause,
      'loopscope.iteration': stall.iteration,
      ...shares('loopscope.phases', stall.phases),
      ...shares('loopscope.causes', stall.causes),
      ...(culprit && {
        'code.function.name': culprit.function || '<anonymous>',
        'code.file.path': culprit.file,
        'code.line.number': culprit.line,
        'code.column.number': culprit.column,
        'loopscope.exact': stall.exact,
      }),
    },
  });
  span.end(hrTimeOf(start + stall.duration));
}
