// What the reports call files, frames and threads.
import { isAbsolute, relative } from 'node:path';
import { formatFrame, printable } from './format.js';
import { type Frame, isOwnFrame } from './frame.js';
import { sum } from './numbers.js';
import type { ThreadId, ThreadName } from './summary.js';

/** The name of the thread on which Node runs the hooks of `module.register()`. */
export const HOOKS_THREAD = 'module hooks';

/** Relative to `directory`, for a file under it. */
export function shortPath(file: string, directory: string = process.cwd()): string {
  const short = isAbsolute(file) ? relative(directory, file) : file;
  return short.startsWith('..') ? file : short;
}

export function shortFrame(frame: Frame, directory: string): string {
  return formatFrame({ ...frame, file: shortPath(frame.file, directory) });
}

/** A sentence for each of the user's files whose source map failed. Packages often name maps that they do not ship. */
export function describeMapFailures(
  places: readonly (Pick<Frame, 'file' | 'mapFailure'> | null)[],
  directory?: string,
): string[] {
  const sentences = places.flatMap((place) =>
    place?.mapFailure && isOwnFrame(place)
      ? printable(
          `The source map of ${shortPath(place.file, directory)} is ${place.mapFailure}, so its lines are those of the generated code.`,
        )
      : [],
  );
  return [...new Set(sentences)];
}

export function scriptName({ script }: ThreadName, directory: string): string {
  return printable(shortPath(script, directory)) || 'node';
}

export const isSameThread = (a: ThreadId, b: ThreadId | null): boolean =>
  a.pid === b?.pid && a.threadId === b.threadId;

export function threadIds({
  pid,
  threadId,
  name,
}: Pick<ThreadName, 'pid' | 'threadId'> & { name?: string }): string {
  if (threadId === 0) return `pid ${pid}`;
  return `pid ${pid}, worker ${threadId}${name ? ` "${printable(name)}"` : ''}`;
}

/** V8 gives no identity for a function, so one without a name is told apart by its line. */
export function functionKey({ file, function: name, line }: Frame): string {
  return `${file}\0${name || line}`;
}

/** The npm package that a file belongs to. */
export function packageOf(file: string): string | null {
  return /^(?:.*\/)?node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(file.replaceAll('\\', '/'))?.[1] ?? null;
}

/** `METHOD route operation`, or as much as a stall's context has. A monitor's own store can be anything. */
export function routeOf(context: unknown): string | null {
  const { method, route, operation } = Object(context);
  const request = typeof method === 'string' && typeof route === 'string' ? `${method} ${route}` : null;
  // A gRPC method is its path.
  if (typeof operation !== 'string' || route === `/${operation}`) return request;
  return request ? `${request} ${operation}` : operation;
}

export interface Blame {
  readonly caller: Frame | null;
  readonly culprit: Frame | null;
  readonly context?: unknown;
}

function libraryFunction(frame: Frame): string {
  return `${packageOf(frame.file) ?? ''} ${frame.function}`.trim();
}

/** As in " via lodash baseClone". Empty unless the user's code called into a library. */
export function viaOf({ caller, culprit }: Blame): string {
  const via = caller && culprit && culprit.file !== caller.file ? libraryFunction(culprit) : '';
  return via && printable(` via ${via}`);
}

/**
 * As in "exportOrders (app.js:4) via lodash baseClone". An anonymous handler goes by its route, or
 * else by its place alone. Null if no code is known.
 */
export function blameOf({ caller, culprit, context }: Blame, directory?: string): string | null {
  const frame = caller ?? culprit;
  if (!frame) return null;
  const name = caller ? caller.function || routeOf(context) : libraryFunction(frame);
  const place = frame.file && `${shortPath(frame.file, directory)}:${frame.line}`;

  return printable(name && place ? `${name} (${place})` : name || place) + viaOf({ caller, culprit });
}

const LEAST_SHARE = 0.05;

/** As in "cpu 80%, sync-wait 20%": largest first, and without the slightest. One alone is just its name. */
export function sharesOf(amounts: Partial<Record<string, number>>): string {
  const entries = Object.entries(amounts) as [string, number][];
  const total = sum(entries, ([, amount]) => amount);
  const shown = entries.filter(([, amount]) => amount > total * LEAST_SHARE).sort((a, b) => b[1] - a[1]);
  if (shown.length === 1) return shown[0][0];
  return shown.map(([name, amount]) => `${name} ${Math.round((amount / total) * 100)}%`).join(', ');
}
