// What the preload starts in the script under `loopscope explain`.
import { traceProcessEvents } from './process-events.js';
import type { TraceSettings } from './protocol.js';
import { Tracer } from './tracer.js';

export function trace(settings: TraceSettings): void {
  const tracer = new Tracer(settings);
  traceProcessEvents(tracer);
  tracer.start();
}
