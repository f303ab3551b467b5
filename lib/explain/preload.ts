// Loaded before the script under `loopscope explain`.
import { EXPLAIN_VARIABLE, type TraceSettings } from './protocol.js';

const variable = process.env[EXPLAIN_VARIABLE];

// Workers and child processes copy this environment, and so are left alone.
if (variable) {
  const settings: TraceSettings = JSON.parse(variable);
  delete process.env[EXPLAIN_VARIABLE];
  if (settings.nodeOptions === undefined) delete process.env.NODE_OPTIONS;
  else process.env.NODE_OPTIONS = settings.nodeOptions;

  const { Tracer } = require('./tracer.js') as typeof import('./tracer.js');
  const { traceProcessEvents } = require('./process-events.js') as typeof import('./process-events.js');
  const tracer = new Tracer(settings);
  traceProcessEvents(tracer);
  tracer.start();
}
