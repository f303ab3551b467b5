// Reads every version of summary.json. What an earlier loopscope did not write is made of what it did.
import { Culprits, culpritOf } from '../analysis/culprit-totals.js';
import { DIAGNOSES } from '../analysis/diagnosis.js';
import { faultsAmong, stallRecordOf } from '../analysis/stall-record.js';
import { threadFiguresOf } from '../analysis/thread-figures.js';
import { EMPTY_CENSUS } from '../model/census.js';
import { mustBe, withCode } from '../model/errors.js';
import { type Frame, isOwnFrame } from '../model/frame.js';
import { NOTHING_MISSING } from '../model/missing.js';
import { blameOf } from '../model/names.js';
import { sum } from '../model/numbers.js';
import { check, oneOf, type Shape } from '../model/shape.js';
import { Snapshot } from '../model/snapshot.js';
import type { Culprit, SourceLine, StallRecord, Summary, ThreadSummary } from '../model/summary.js';
import { SUMMARY_FORMAT, SUMMARY_VERSION } from './summary-json.js';

const CODE = 'ERR_LOOPSCOPE_INVALID_ARGUMENT';

/** The file. Any field that the shapes below do not demand may be absent. */
type Stored = Omit<Summary, 'startedAt' | 'ending'> & {
  format: string;
  version: number;
  startedAt: string;
  exit: Summary['ending'];
};

const FRAME: Shape = { function: 'string', file: 'string', line: 'number' };
const CAUSES: Shape = { gc: 'number', descheduled: 'number', suspended: 'number' };
const DIAGNOSIS = oneOf(...Object.keys(DIAGNOSES));
const ROUTE = { route: 'string', time: 'number' } as const;
const BLAME = { 'caller?': FRAME, 'culprit?': FRAME };
const CHARGE = {
  ...BLAME,
  'activity?': 'string',
  duration: 'number',
  diagnosis: DIAGNOSIS,
  causes: CAUSES,
} as const;
const EVERY_VERSION: Shape = {
  command: ['string'],
  directory: 'string',
  duration: 'number',
  threshold: 'number',
  exit: { 'code?': 'number', 'signal?': 'string' },
  'crashes?': [{ pid: 'number', reason: 'string' }],
  'missing?': { records: 'number', stalls: 'number', threads: [{ pid: 'number', reason: 'string' }] },
  culprits: [{ 'culprit?': FRAME, 'source?': 'string' }],
  threads: [
    {
      threadId: 'number',
      stalls: [{ ...CHARGE, phases: {}, stack: [FRAME], 'blocks?': [CHARGE] }],
      'topFunctions?': [{ 'name?': 'string', 'caller?': FRAME, culprit: FRAME, time: 'number' }],
      'routes?': [{ ...ROUTE, 'requests?': 'number' }],
      'threadPool?': { work: {} },
    },
  ],
};
const FROM_VERSION_2: Shape = {
  culprits: [
    {
      ...BLAME,
      'name?': 'string',
      'activity?': 'string',
      'blocks?': 'number',
      count: 'number',
      total: 'number',
      causes: CAUSES,
      diagnosis: DIAGNOSIS,
      routes: [{ ...ROUTE, count: 'number' }],
    },
  ],
};

function checked(value: unknown): Stored {
  const { format, version } = Object(value);
  if (format !== SUMMARY_FORMAT) throw mustBe(CODE, 'format', `"${SUMMARY_FORMAT}"`, format);
  check(version, 'number', 'version');
  if (version > SUMMARY_VERSION)
    throw withCode(
      CODE,
      new Error(
        `it has version ${version}, and this loopscope reads up to ${SUMMARY_VERSION}; upgrade loopscope`,
      ),
    );
  check(value, EVERY_VERSION, '');
  if (version >= 2) check(value, FROM_VERSION_2, '');
  return value as Stored;
}

/** `stored`, with `made` for each field that it lacks. */
const completed = <Value>(stored: Value, made: Partial<Value>): Value => ({ ...made, ...stored });

/** Version 1 had no callers, but its stalls have the stacks that they are in. */
function readStall(stored: StallRecord, summary: Stored): StallRecord {
  const { culprit, stack, duration, diagnosis } = stored;
  const at = stack.findIndex(({ file, line }) => file === culprit?.file && line === culprit.line);
  const facts = completed(stored, {
    caller: (at >= 0 && stack.slice(at).find(isOwnFrame)) || null,
    kind: diagnosis === 'loading' ? diagnosis : 'block',
    callbacks: 1,
    longestCallback: duration,
    throttled: 0,
    activity: null,
    blocks: [],
    waitsIn: null,
  });
  return completed(facts, stallRecordOf(facts, summary));
}

function readThread(stored: ThreadSummary, summary: Stored): ThreadSummary {
  const stalls = stored.stalls.map((stall) => readStall(stall, summary));
  const thread = completed(stored, {
    ...EMPTY_CENSUS,
    name: '',
    latencies: [],
    acceptQueue: null,
    blocked: sum(stalls, ({ duration }) => duration),
    faults: faultsAmong(stalls, summary.threshold),
  });
  return {
    ...thread,
    ...threadFiguresOf(Snapshot.fromJSON(stored.snapshot), stored.threadPool ?? { work: {}, waitAtExit: 0 }),
    stalls,
    routes: (stored.routes ?? []).map((each) => completed(each, { total: each.time })),
    topFunctions: (stored.topFunctions ?? []).map((each) =>
      completed(each, { name: blameOf(each, summary.directory) as string, total: each.time }),
    ),
  };
}

/** Version 1 added up stalls by their culprit alone, so they are added up again, with its source lines. */
function culpritsOfVersion1(summary: Stored, threads: ThreadSummary[]): Culprit[] {
  const totals = new Culprits();
  for (const { pid, stalls } of threads) for (const stall of stalls) totals.add(stall, [stall], pid);
  const sourceOf = ({ file, line }: Frame): SourceLine[] => {
    const text = summary.culprits.find(
      ({ culprit }) => culprit?.file === file && culprit.line === line,
    )?.source;
    return text ? [{ line, text }] : [];
  };
  return totals.worstFirst(sourceOf).map(culpritOf);
}

function readCulprits(summary: Stored, threads: ThreadSummary[]): Culprit[] {
  if (summary.version < 2) return culpritsOfVersion1(summary, threads);
  return summary.culprits.map((culprit) =>
    completed(culprit, {
      name: blameOf(culprit, summary.directory) ?? DIAGNOSES[culprit.diagnosis].subject ?? 'Unknown code',
      blocks: culprit.count,
      activity: null,
      threads: [],
      waitsIn: null,
    }),
  );
}

/** Throws an error with a code for a value that is no usable summary. */
export function readSummary(value: unknown): Summary {
  const stored = checked(value);
  const { command, directory, startedAt, duration, exit, threshold, crashes, missing, verdict } = stored;
  const threads = stored.threads.map((thread) => readThread(thread, stored));
  return {
    command,
    directory,
    startedAt: Date.parse(startedAt),
    duration,
    ending: { code: exit.code ?? null, signal: exit.signal ?? null },
    ...(stored.stop && { stop: stored.stop }),
    threshold,
    crashes: crashes ?? [],
    missing: missing ?? NOTHING_MISSING,
    verdict: completed(verdict, { advice: null, thread: null, notes: [] }),
    culprits: readCulprits(stored, threads),
    threads,
  };
}
