// The folder of `--out`. Every file of ours has a signature; no other is changed or removed.
import { randomUUID } from 'node:crypto';
import {
  closeSync,
  existsSync,
  fstatSync,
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
import { RECORDING_FILE } from '../collector/run/saved/format.js';
import { RECORDING_START } from '../collector/run/saved/writer.js';
import type { Run, ThreadResult } from '../model/run.js';
import { cpuProfileOf } from '../report/cpu-profile.js';
import { htmlOf, readPageBundle } from '../report/html.js';
import { summaryJsonOf } from '../report/summary-json.js';
import { traceOf } from '../report/trace.js';
import { UsageError } from './usage.js';

const REPORT = 'report.html';
const TRACE = 'trace.json';
const SUMMARY = 'summary.json';
const PROFILE = /^(\d+-)?pid-\d+-thread-\d+\.cpuprofile$/;
// At the end, because viewers recognize a format by how the file begins.
const JSON_SIGNATURE = ',"generator":"loopscope"}\n';
const HTML_SIGNATURE = '<!-- generator: loopscope -->\n';
// A gzip header names the system that wrote it.
const GZIP_HEADER_BYTES = 10;
const RECORDING_SIGNATURE = RECORDING_START.subarray(GZIP_HEADER_BYTES);

function signedJson(value: object): string {
  return JSON.stringify(value).slice(0, -1) + JSON_SIGNATURE;
}

function isSomeoneElses(path: string): boolean {
  const stats = lstatSync(path, { throwIfNoEntry: false });
  if (!stats) return false;
  const isRecording = path.endsWith(RECORDING_FILE);
  const signature = isRecording
    ? RECORDING_SIGNATURE
    : Buffer.from(path.endsWith('.html') ? HTML_SIGNATURE : JSON_SIGNATURE);
  if (!stats.isFile() || stats.size < signature.length) return true;
  const found = Buffer.alloc(signature.length);
  const fd = openSync(path, 'r');
  try {
    readSync(fd, found, 0, found.length, isRecording ? GZIP_HEADER_BYTES : stats.size - found.length);
  } finally {
    closeSync(fd);
  }
  return !found.equals(signature);
}

function copyBytes(from: number, to: number): void {
  const chunk = Buffer.allocUnsafe(1024 * 1024);
  for (let position = 0, length = 1; length > 0; position += length) {
    length = readSync(from, chunk, 0, chunk.length, position);
    writeFileSync(to, chunk.subarray(0, length));
  }
}

/** Node's recursive `mkdirSync` never returns where a folder refuses new entries as /proc does. */
function makeFolder(path: string): void {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) return;
  if (dirname(path) !== path && !existsSync(dirname(path))) makeFolder(dirname(path));
  mkdirSync(path);
}

interface OpenFile {
  name: string;
  fd: number;
}

export class OutFolder {
  readonly #path: string;
  #recording: OpenFile | undefined;
  #recordingFailure: unknown;

  /** Creates the folder, and proves that it can take the files. */
  constructor(path: string) {
    this.#path = path;
    this.#attempt(() => this.#withDraft((fd) => writeFileSync(fd, '\n')));
    this.#claim(REPORT, TRACE, SUMMARY);
  }

  /** What takes the bytes of a recording. The first of them replace an earlier one. */
  recordingSink(): (bytes: Buffer) => void {
    this.#claim(RECORDING_FILE);
    return (bytes) => this.#appendToRecording(bytes);
  }

  /** A failure ends the recording there, and `write` tells of it. */
  #appendToRecording(bytes: Buffer): void {
    if (this.#recordingFailure) return;
    try {
      if (this.#recording) {
        writeFileSync(this.#recording.fd, bytes);
      } else {
        const name = this.#attempt(() => this.#put(RECORDING_FILE, (fd) => writeFileSync(fd, bytes)));
        this.#recording = { name, fd: openSync(join(this.#path, name), 'a+') };
      }
    } catch (error) {
      this.#recordingFailure = error;
    }
  }

  /** Replaces the files of an earlier run. Returns the paths, the report's first. */
  write(run: Run): string[] {
    return this.#attempt(() => {
      const written = new Set<string>();
      const put = (name: string, text: string): string => {
        const free = this.#put(name, (fd) => writeFileSync(fd, text), written);
        written.add(free);
        return free;
      };

      put(REPORT, htmlOf(run, readPageBundle()) + HTML_SIGNATURE);
      put(TRACE, signedJson(traceOf(run)));
      const profiles = new Map<ThreadResult, string>();
      for (const thread of run.threads) {
        const { pid, threadId, sampleOrder } = thread;
        if (sampleOrder)
          profiles.set(
            thread,
            put(`pid-${pid}-thread-${threadId}.cpuprofile`, signedJson(cpuProfileOf(thread, sampleOrder))),
          );
      }
      put(SUMMARY, signedJson(summaryJsonOf(run, profiles)));

      for (const name of readdirSync(this.#path)) {
        const path = join(this.#path, name);
        if (PROFILE.test(name) && !written.has(name) && !isSomeoneElses(path)) rmSync(path);
      }
      if (this.#recordingFailure) throw this.#recordingFailure;
      if (this.#recording) written.add(this.#restoreRecording(this.#recording));
      return [...written].map((name) => join(this.#path, name));
    });
  }

  #claim(...names: string[]): void {
    const taken = this.#attempt(() => names.map((name) => join(this.#path, name)).find(isSomeoneElses));
    if (taken)
      throw new UsageError(`"${taken}" was not written by loopscope; move it, or give --out another folder`);
  }

  /** A build may have emptied the folder, but an open file can still be read. */
  #restoreRecording({ name, fd }: OpenFile): string {
    const there = lstatSync(join(this.#path, name), { throwIfNoEntry: false });
    return there?.ino === fstatSync(fd).ino ? name : this.#put(RECORDING_FILE, (to) => copyBytes(fd, to));
  }

  /** Returns the name that the file got. */
  #put(name: string, fill: (fd: number) => void, taken = new Set<string>()): string {
    let free = name;
    // The program may have taken the name meanwhile, and a run can use a process id twice.
    for (let copy = 2; taken.has(free) || isSomeoneElses(join(this.#path, free)); copy++)
      free = `${copy}-${name}`;
    this.#withDraft(fill, free);
    return free;
  }

  /** A reader never sees half a file, and a failure leaves the earlier one whole. */
  #withDraft(fill: (fd: number) => void, name?: string): void {
    const draft = join(this.#path, `.loopscope-${randomUUID()}`);
    const fd = openSync(draft, 'wx');
    try {
      fill(fd);
      if (name) renameSync(draft, join(this.#path, name));
    } finally {
      closeSync(fd);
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
