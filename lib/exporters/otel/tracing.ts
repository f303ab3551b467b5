// A stall's span ends once its source map has been read, a slice at a time. When there is no
// later, because something stops or exits, the map is read at once.
import type { EventEmitter } from 'node:events';
import process from 'node:process';
import type { Attributes, Span, Tracer } from '@opentelemetry/api';
import { framesToBlame, incidentsOf } from '../../analysis/stall.js';
import type { Blame } from '../../model/names.js';
import type { RequestContext } from '../../model/stall.js';
import type { ContextSource } from '../../monitor/contexts.js';
import { kStopping, Monitor } from '../../monitor/monitor.js';
import { Probe } from '../../monitor/probe.js';
import { onLoopExit } from '../../monitor/process-exit.js';
import { type RequestSource, requestContext } from '../../monitor/requests/requests.js';
import { mapInSlices } from '../../source-maps/sample-reader.js';
import { loadApi } from './api.js';
import { type StartedSpan, startSpan, type TracedPart, type TracedStall } from './spans.js';
import { Victims } from './victims.js';

// Each holds its stall's samples. Past this, the oldest ends without its code.
const MOST_PENDING_SPANS = 100;
const NO_BLAME: Blame = { caller: null, culprit: null };

/** A second monitor, since the first may have a context of the user's own. */
function monitorRequests(source: RequestSource, stallThreshold: number): Monitor<RequestContext> {
  const context = source as ContextSource;
  return new Monitor(Probe.shared(), { stallThreshold, timers: false, profile: false, context });
}

/** The SDK drops a span that ends after its shutdown, and the API gives no notice of one. */
function beforeShutdown(span: Span, listener: () => void): () => void {
  const processor = Reflect.get(span, '_spanProcessor');
  const shutdown = processor?.shutdown;
  if (typeof shutdown !== 'function') return () => {};
  const standIn = (): unknown => {
    listener();
    return shutdown.call(processor);
  };
  Reflect.set(processor, 'shutdown', standIn);
  return () => {
    if (processor.shutdown === standIn) Reflect.set(processor, 'shutdown', shutdown);
  };
}

/** Makes spans of each stall and passes it to `onStall`, until `loop` stops or the result is called. */
export function traceStalls(
  loop: Monitor,
  tracer: Tracer,
  attributes: Attributes,
  onStall: (stall: TracedStall) => void,
): () => void {
  const api = loadApi();
  const pending = new Map<TracedPart, StartedSpan>();
  const victims = new Victims();
  let undo: (() => void)[] = [];

  function end(part: TracedPart, blame: Blame): void {
    const started = pending.get(part);
    pending.delete(part);
    if (pending.size === 0) for (const each of undo.splice(0)) each();
    started?.end(blame);
  }

  function endAll(): void {
    for (const part of pending.keys()) end(part, part);
  }

  function tracePart(stall: TracedStall, part: TracedPart): void {
    const started = startSpan(api, tracer, stall, part, attributes);
    if (!started.span.isRecording()) return;
    victims.addStallSpan(part, started.span);
    if (pending.size === MOST_PENDING_SPANS) end([...pending.keys()][0], NO_BLAME);
    if (pending.size === 0)
      undo = [onLoopExit({ before: endAll, after: endAll }), beforeShutdown(started.span, endAll)];
    pending.set(part, started);
    if (Reflect.get(process, '_exiting')) endAll();
    else
      mapInSlices(framesToBlame(part)).then(
        () => end(part, part),
        () => end(part, NO_BLAME),
      );
  }

  function trace(stall: TracedStall): void {
    onStall(stall);
    for (const part of incidentsOf(stall, loop.stallThreshold)) tracePart(stall, part);
  }

  const source = requestContext();
  source.onAnswer = (store) => victims.onAnswer(store);
  const requests = monitorRequests(source, loop.stallThreshold).on('stall', trace);
  function stop(): void {
    (loop as EventEmitter).off(kStopping, stop);
    requests.stop();
    source.release();
    endAll();
  }
  (loop as EventEmitter).on(kStopping, stop);
  return stop;
}
