// Writes on a request's own span how long it waited for the loop, and links it to what it waited behind.
import type { Attributes, Span, SpanContext } from '@opentelemetry/api';
import { routeOf } from '../../model/names.js';
import type { Charge } from '../../model/stall.js';
import { ownerOf } from '../../monitor/requests/owners.js';
import type { RequestStore } from '../../monitor/requests/request-store.js';
import { noteAnswer, waitFor } from '../../monitor/waits/wait-of.js';
import { seconds } from '../metrics/catalogue.js';

const MOST_STALL_SPANS = 256;

export class Victims {
  readonly #stallSpans: { start: number; end: number; context: SpanContext }[] = [];

  addStallSpan({ start, duration }: Charge, span: Span): void {
    const added = { start, end: start + duration, context: span.spanContext() };
    if (this.#stallSpans.push(added) > MOST_STALL_SPANS) this.#stallSpans.shift();
  }

  /** The instrumentation of `node:http` ends the span after this. */
  onAnswer(store: RequestStore): void {
    const span = store.openSpan as Span | undefined;
    if (!span?.isRecording() || !(store.queued >= 0)) return;
    noteAnswer(store);
    const { queued, blocked, behind, estimated } = waitFor(store);
    const route = routeOf(behind?.context);
    const attributes: Attributes = {
      'loopscope.wait.queued': seconds(queued),
      'loopscope.wait.blocked': seconds(blocked),
      ...(estimated && { 'loopscope.wait.estimated': true }),
      ...(behind && { 'loopscope.wait.behind.duration': seconds(behind.duration) }),
      ...(route !== null && { 'loopscope.wait.behind.route': route }),
    };
    span.setAttributes(attributes);
    if (!behind) return;
    // A stall that is still going on has no span yet.
    const middle = behind.start + behind.duration / 2;
    const targets = {
      request: ownerOf(behind.context)?.span,
      stall: this.#stallSpans.findLast(({ start, end }) => start <= middle && middle <= end)?.context,
    };
    for (const [kind, context] of Object.entries(targets))
      if (context) span.addLink?.({ context, attributes: { 'loopscope.behind': kind } });
  }
}
