import type { Attributes, Span, Tracer } from '@opentelemetry/api';
import type { Frame } from '../../model/frame.js';
import { type Blame, packageOf, routeOf } from '../../model/names.js';
import type { Charge, RequestContext, Stall } from '../../model/stall.js';
import { ownerOf } from '../../monitor/requests/owners.js';
import { seconds } from '../metrics/catalogue.js';
import { wallClockOf } from '../metrics/wall-clock.js';
import type { Api } from './api.js';
import { hrTimeOf } from './time.js';

const NAME = 'event loop stall';
const SAMPLED = 1;

export type TracedStall = Stall<RequestContext>;
/** One of its blocks, or all of it. */
export type TracedPart = Charge<RequestContext>;

export interface StartedSpan {
  span: Span;
  end(blame: Blame): void;
}

function shares(prefix: string, times: Record<string, number>): Attributes {
  const spent = Object.entries(times).filter(([, time]) => time > 0);
  return Object.fromEntries(spent.map(([name, time]) => [`${prefix}.${name}`, seconds(time)]));
}

function placeOf(prefix: string, frame: Frame): Attributes {
  return {
    [`${prefix}.function.name`]: frame.function || '<anonymous>',
    [`${prefix}.file.path`]: frame.file,
    [`${prefix}.line.number`]: frame.line,
    [`${prefix}.column.number`]: frame.column,
  };
}

function blameAttributes({ caller, culprit }: Blame, exact: boolean): Attributes {
  if (!culprit) return {};
  const library = packageOf(culprit.file);
  return {
    ...placeOf('code', caller ?? culprit),
    ...placeOf('loopscope.culprit', culprit),
    ...(library && { 'loopscope.culprit.package': library }),
    'loopscope.exact': exact,
  };
}

/** With all that needs no source map. */
export function startSpan(
  api: Api | undefined,
  tracer: Tracer,
  stall: TracedStall,
  part: TracedPart,
  attributes: Attributes,
): StartedSpan {
  const { context: request } = part;
  const ofRequest = ownerOf(request)?.span;
  const start = wallClockOf(part.start);
  // As the child of a span that is not sampled, it would be dropped too.
  const parent =
    ofRequest && ofRequest.traceFlags & SAMPLED
      ? api?.trace.setSpanContext(api.ROOT_CONTEXT, ofRequest)
      : undefined;
  const options = {
    root: !parent,
    links: ofRequest && !parent ? [{ context: ofRequest }] : [],
    startTime: hrTimeOf(start),
    attributes: {
      ...attributes,
      'thread.id': stall.threadId,
      'loopscope.kind': part.kind,
      'loopscope.phase': part.phase,
      'loopscope.cause': part.cause,
      'loopscope.iteration': stall.iteration,
      'loopscope.callbacks': part.callbacks,
      'loopscope.stall.duration': seconds(stall.duration),
      ...(part.activity && { 'loopscope.activity': part.activity }),
      ...shares('loopscope.phases', part === stall ? stall.phases : { [part.phase]: part.duration }),
      ...shares('loopscope.causes', part.causes),
      ...(request && { 'loopscope.route': routeOf(request) ?? undefined }),
    },
  };
  const span = tracer.startSpan(NAME, options, parent);
  return {
    span,
    end(blame) {
      span.setAttributes(blameAttributes(blame, part.exact));
      span.end(hrTimeOf(start + part.duration));
    },
  };
}
