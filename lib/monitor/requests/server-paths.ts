// Learns from a server's traffic where its paths hold names or slugs, which look like any other word.
// It is kept as text, which the watchdog can read in a hang.
import type { EventEmitter } from 'node:events';
import { foldPath } from '../../model/routes.js';
import { type ExpressPlace, expressMounts } from './express.js';

/** With more different words than this after one prefix, they are taken for ids. */
const MOST_WORDS = { first: 100, later: 20 };
const MOST_PREFIXES = 500;
const LONGEST_LIST = 2000;
/** After so many requests, a sample of the rest will do. The step is prime, so that it keeps time with no load. */
const LOOKS_AT = { first: 500, thenEvery: 13 };

export class ServerPaths {
  /** The prefixes after which paths vary, each between two line breaks. */
  varying = '\n';
  /** The patterns that Express's routers are mounted on, in the same form. */
  mounts = '\n';
  /** By a router's route or pattern, the name of its latest request. */
  readonly names = new Map<unknown, { method: unknown; base: string; name: string }>();
  readonly #server: EventEmitter | undefined;
  readonly #words = new Map<string, Set<string>>();
  #requests = 0;

  constructor(server?: EventEmitter) {
    this.#server = server;
  }

  /** Whether to look for new mounts in the request that has just come. */
  wantsNext(): boolean {
    return ++this.#requests <= LOOKS_AT.first || this.#requests % LOOKS_AT.thenEvery === 0;
  }

  /** The pattern of as much of `path` as Express's mounts match, and the rest of it. */
  nameMounts(path: string, place: ExpressPlace = {}): [pattern: string, rest: string] {
    try {
      const { pattern, rest } = expressMounts(path, place, this.#server?.listeners('request') ?? []);
      const isNew = pattern && !this.mounts.includes(`\n${pattern}\n`);
      if (isNew && this.mounts.length + pattern.length < LONGEST_LIST) this.mounts += `${pattern}\n`;
      return [pattern, rest];
    } catch {
      // A parameter cannot be decoded, or the program's routers are not what they seemed.
      return ['', path];
    }
  }

  learn(path: string): void {
    foldPath(path, this.varying, (prefix, word) => this.#add(prefix, word));
  }

  /** Returns whether that was one word too many. */
  #add(prefix: string, word: string): boolean {
    const words = this.#words.get(prefix) ?? new Set();
    if (words.has(word) && this.#words.size < MOST_PREFIXES) return false;
    // The oldest prefix makes room, or the ids below a prefix not yet known to vary would keep others out.
    this.#words.delete(prefix);
    if (words.add(word).size > (prefix ? MOST_WORDS.later : MOST_WORDS.first)) {
      if (this.varying.length + prefix.length < LONGEST_LIST) this.varying += `${prefix}\n`;
      return true;
    }
    this.#words.set(prefix, words);
    if (this.#words.size > MOST_PREFIXES) this.#words.delete(this.#words.keys().next().value as string);
    return false;
  }
}

const byServer = new WeakMap<object, ServerPaths>();

export function pathsOf(server: EventEmitter | undefined): ServerPaths {
  const paths = (server && byServer.get(server)) ?? new ServerPaths(server);
  if (server) byServer.set(server, paths);
  return paths;
}
