// The one place where a request or a label gets the name that logs, metrics, profiles and reports show.
import { types } from 'node:util';
import { printable } from './format.js';
import type { RequestContext } from './stall.js';

const VARYING_SEGMENT = ':id';
const NOT_FOUND = '(not found)';
const LONGEST_NAME = 200;
const LONGEST_METHOD = 20;
const MOST_SEGMENTS = 10;
const LONGEST_SEGMENT = 48;
/** As in `orders`, `getOrderById`, `API` and `oauth2`. Ids and tokens hardly ever have this shape. */
const WORD = /^(?:(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{1,15}){0,5}|[A-Z]{1,6})\d?)?$/;
const SEPARATOR = /[-_.]/;
const VERSION = /^v\d{1,2}(?:\.\d{1,2}|[a-z]{4,5}\d?)?$/;
/** Where a router's pattern stops standing for one segment at a time. */
const WILDCARD = /[*{(?+]/;
/** A segment with a digit or an @, and with none of a pattern's signs. */
const MAY_BE_ID = /\/[^/:[*\d@]*[\d@][^/:[*]*(?=\/|$)/g;
const TRACEPARENT = /^[\da-f]{2}-((?!0{32})[\da-f]{32})-[\da-f]{16}-/;
const PLAIN_ASCII = /^[ -~]*$/;
const GRPC_METHOD = /^\/[\w.]+\/\w+$/;

/** What can be read off a request or a label without running any code. */
export interface Clues {
  operation?: unknown;
  method?: string;
  /** As the client sent it. */
  url?: string;
  status?: number;
  /** The line-separated prefixes after which the server's paths have been seen to vary. */
  varying?: string;
  /** The line-separated patterns of the mounts that its Express requests have gone through. */
  mounts?: string;
  /** From a router that knows the whole of it. */
  pattern?: unknown;
  /** Express and Koa know only the part below the innermost mount. */
  expressPattern?: unknown;
  expressApp?: unknown;
  expressRoute?: unknown;
  expressBaseUrl?: string;
  /** The rest of the URL, after any rewriting. */
  expressUrl?: string;
  koaPattern?: unknown;
  koaMount?: string;
  /** The others can be mounted in Fastify, and then have the closer match. */
  fastifyPattern?: string;
  traceId?: string;
  traceparent?: unknown;
}

/** Gives the pattern of as much of a mounted router's prefix as it can, and the rest of that prefix. */
export type NameMounts = (prefix: string) => [pattern: string, rest: string];

/** A proxy's client sends a whole URL, which may have a password in it. */
export function pathOf(url: string): string {
  const end = url.search(/[?#]/);
  const path = end < 0 ? url : url.slice(0, end);
  return path[0] === '/' ? path : path.replace(/^[^/]+\/\/[^/]*/, '') || '/';
}

export const segmentsOf = (path: string): string[] => path.split('/', 100).filter(Boolean);

const joined = (segments: readonly string[]): string => segments.map((segment) => `/${segment}`).join('');

const isWord = (part: string): boolean => WORD.test(part) || VERSION.test(part);

export function isWordLike(segment: string): boolean {
  if (segment.length > LONGEST_SEGMENT) return false;
  return isWord(segment) || (SEPARATOR.test(segment) && segment.split(SEPARATOR).every(isWord));
}

/**
 * Keeps only the segments that look like words, and that have not been seen to vary. `onWord` is
 * given each of those, and returns whether to stop there.
 */
export function foldPath(
  path: string,
  varying = '',
  onWord?: (prefix: string, word: string) => boolean,
): string {
  const segments = segmentsOf(path);
  let folded = '';
  for (const segment of segments.slice(0, MOST_SEGMENTS)) {
    const isKept = isWordLike(segment) && !(varying.length > 1 && varying.includes(`\n${folded}\n`));
    if (isKept && onWord?.(folded, segment)) break;
    folded += `/${isKept ? segment : VARYING_SEGMENT}`;
  }
  return segments.length > MOST_SEGMENTS ? `${folded}/*` : folded;
}

/** For a route that may be a pattern already, which stays as it is. */
export const foldIds = (route: string): string =>
  route.replace(MAY_BE_ID, (match) => (isWordLike(match.slice(1)) ? match : `/${VARYING_SEGMENT}`));

function matches(pattern: unknown, segments: readonly string[]): boolean {
  if (types.isRegExp(pattern)) return joined(segments).search(pattern) >= 0;
  const parts = segmentsOf(String(pattern));
  for (const [index, part] of parts.entries()) {
    if (WILDCARD.test(part)) return true;
    if (!part.includes(':') && part.toLowerCase() !== segments[index]?.toLowerCase()) return false;
  }
  return parts.length === segments.length;
}

/** For where the routers cannot be asked: the longest of the known mounts that fits, and of those the plainest. */
const knownMounts =
  (mounts = ''): NameMounts =>
  (prefix) => {
    const segments = segmentsOf(prefix);
    const length = (mount: string): number => segmentsOf(mount).length;
    const [mount] = mounts
      .split('\n')
      .filter((each) => matches(each, segments.slice(0, length(each))))
      .sort((a, b) => length(b) - length(a) || a.split(':').length - b.split(':').length);
    return [mount, joined(segments.slice(length(mount)))];
  };

/**
 * Puts in front of a router's own pattern the part of `path` that led to that router. It is `base`,
 * unless the request has moved on since, as it does with an error.
 */
function withMounts(patterns: unknown, path: string, base: string, nameMounts?: NameMounts): string {
  const segments = segmentsOf(path);
  const choices = [patterns].flat(Infinity);
  const matchFrom = (split: number): unknown => choices.find((each) => matches(each, segments.slice(split)));
  const splits = [segmentsOf(base).length, ...segments.keys(), segments.length];
  const split = splits.find(matchFrom) ?? splits[0];
  const pattern = String(matchFrom(split) ?? choices[0]);
  const text = joined(segments.slice(0, split));
  const [mounts, rest] = text && nameMounts ? nameMounts(text) : ['', text];
  const prefix = mounts + foldPath(rest);
  return prefix && pattern === '/' ? prefix : prefix + pattern;
}

export const hasPattern = ({ pattern, expressPattern, koaPattern, fastifyPattern }: Clues): boolean =>
  Boolean(pattern || expressPattern || koaPattern || fastifyPattern);

/** Undefined if no router has matched the request. */
function patternOf(clues: Clues, nameMounts = knownMounts(clues.mounts)): string | undefined {
  const { pattern, expressPattern, expressBaseUrl = '', expressUrl = '', koaPattern, koaMount } = clues;
  if (pattern) return String(pattern);
  if (expressPattern)
    return withMounts(expressPattern, expressBaseUrl + pathOf(expressUrl), expressBaseUrl, nameMounts);
  if (!koaPattern) return clues.fastifyPattern;
  const path = pathOf(clues.url ?? '');
  if (!koaMount || !path.includes(koaMount)) return String(koaPattern);
  return withMounts(koaPattern, path, path.slice(0, path.indexOf(koaMount) + koaMount.length));
}

/** As in `shop.Orders/List`. */
export const grpcMethodOf = (path: string): string | undefined =>
  GRPC_METHOD.test(path) ? path.slice(1) : undefined;

function routeFrom(clues: Clues, nameMounts?: NameMounts): string {
  const path = pathOf(clues.url ?? '');
  if (clues.operation && grpcMethodOf(path) === clues.operation) return path;
  return (
    patternOf(clues, nameMounts) ?? (clues.status === 404 ? NOT_FOUND : foldPath(path, clues.varying) || '/')
  );
}

/** Names come from clients, so they are cut short and can steer no terminal. */
function asName(text: string, length: number): string {
  const short = text.slice(0, length);
  if (PLAIN_ASCII.test(short)) return short;
  return printable(short)
    .slice(0, length)
    .replace(/\p{Cs}/gu, '\ufffd');
}

export function contextFrom(clues: Clues, nameMounts?: NameMounts): RequestContext | undefined {
  const { method, operation, traceparent } = clues;
  const traceId = clues.traceId ?? TRACEPARENT.exec(String(traceparent))?.[1];
  const context: RequestContext = {};
  if (typeof method === 'string') {
    context.method = asName(method, LONGEST_METHOD);
    context.route = asName(routeFrom(clues, nameMounts), LONGEST_NAME);
  }
  if (typeof operation === 'string') context.operation = asName(operation, LONGEST_NAME);
  if (traceId) context.traceId = traceId;
  return context.route === undefined && context.operation === undefined ? undefined : context;
}
