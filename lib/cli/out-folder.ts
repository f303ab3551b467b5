// The folder of `--out`. Every file of ours ends with a signature; no other is changed or removed.
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  existsSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import type { Run, ThreadResult } from '../model/run.js';
import { htmlOf, readPageBundle } from '../report/html.js';
import { summaryOf } from '../report/summary-json.js';
import { traceOf } from '../report/trace.js';
import { UsageError } from './usage.js';

const REPORT = 'report.html';
const TRACE = 'trace.json';
const SUMMARY = 'summary.json';
const PROFILE = /^(\d+-)?pid-\d+-thread-\d+\.cpuprofile$/;
// At the end, because viewers recognize a format by how the file begins.
const JSON_SIGNATURE = ',"generator":"loopscope"}\n';
const HTML_SIGNATURE = '<!-- generator: loopscope -->\n';

function signedJson(value: object): string {
  return JSON.stringify(value).slice(0, -1) + JSON_SIGNATURE;
}

function isSomeoneElses(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return false;
  const signature = Buffer.from(path.endsWith('.html') ? HTML_SIGNATURE : JSON_SIGNATURE);
  if (!stats.isFile() || stats.size < signature.length) return true;
  const tail = Buffer.alloc(signature.length);
  const fd = openSync(path, 'r');
  try {
    readSync(fd, tail, 0, tail.length, stats.size - tail.length);
  } finally {
    closeSync(fd);
  }
  return !tail.equals(signature);
}

/** Node's recursive `mkdirSync` never returns where a folder refuses new entries as /proc does. */
function makeFolder(path: string): void {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  if (dirname(path) !== path && !existsSync(dirname(path))) makeFolder(dirname(path));
  mkdirSync(path);
}

export class OutFolder {
  readonly #path: string;

  /** Creates the folder, and proves that it can take the files. */
  constructor(path: string) {
    this.#path = path;
    const taken = this.#attempt(() => {
      this.#withDraft('\n', () => {});
      return [REPORT, TRACE, SUMMARY].map((name) => join(path, name)).find(isSomeoneElses);
    });
    if (taken)
      throw new UsageError(`"${taken}" was not written by loopscope; move it, or give --out another folder`);
  }

  /** Replaces the files of an earlier run. Returns the paths, the report's first. */
  write(run: Run): string[] {
    return this.#attempt(() => {
      const written = new Set<string>();
      const put = (name: string, text: string): string => {
        let free = name;
        // The program may have taken the name meanwhile, and a run can use a process id twice.
        for (let copy = 2; written.has(free) || isSomeoneElses(join(this.#path, free)); copy++)
          free = `${copy}-${name}`;
        this.#withDraft(text, (draft) => renameSync(draft, join(this.#path, free)));
        written.add(free);
        return free;
      };

      put(REPORT, htmlOf(run, readPageBundle()) + HTML_SIGNATURE);
      put(TRACE, signedJson(traceOf(run)));
      const profiles = new Map<ThreadResult, string>();
      for (const thread of run.threads) {
        const { pid, threadId, profile } = thread;
        if (profile)
          profiles.set(thread, put(`pid-${pid}-thread-${threadId}.cpuprofile`, signedJson(profile)));
      }
      put(SUMMARY, signedJson(summaryOf(run, profiles)));

      for (const name of readdirSync(this.#path)) {
        const path = join(this.#path, name);
        if (PROFILE.test(name) && !written.has(name) && !isSomeoneElses(path)) rmSync(path);
      }
      return [...written].map((name) => join(this.#path, name));
    });
  }

  /** A reader never sees half a file, and a failure leaves the earlier one whole. */
  #withDraft(text: string, use: (draft: string) => void): void {
    const draft = join(this.#path, `.loopscope-${randomUUID()}`);
    try {
      writeFileSync(draft, text, { flag: 'wx' });
      use(draft);
    } finally {
      rmSync(draft, { force: true });
    }
  }

  #attempt<Result>(work: () => Result): Result {
    try {
      // A build may have removed the folder since it was checked.
      makeFolder(resolve(this.#path));
      return work();
    } catch (error) {
      const { errno, code } = error as NodeJS.ErrnoException;
      if (errno === undefined) throw error;
      const reason = code === 'EEXIST' ? 'it is not a folder' : (getSystemErrorMap().get(errno)?.[1] ?? code);
      throw new UsageError(`cannot write to "${this.#path}": ${reason}`);
    }
  }
}
