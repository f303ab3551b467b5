// Reads every version of summary.json, as far as a comparison needs it.
import { win32 } from 'node:path';
import { type ComparedRun, NO_TALLY, type Tally } from '../analysis/compare.js';
import { blamesCode, isFault } from '../analysis/diagnosis.js';
import type { CountedStall } from '../analysis/figures.js';
import { chanceTimeOf } from '../analysis/noise.js';
import type { TopFunction } from '../analysis/top-functions.js';
import { isFailure, SUBJECTS } from '../analysis/verdict.js';
import { mustBe, withCode } from '../model/errors.js';
import { printable } from '../model/format.js';
import { type Frame, isOwnFrame } from '../model/frame.js';
import { type Blame, blameOf, packageOf, sharesOf } from '../model/names.js';
import type { CulpritFacts, Run, ThreadResult } from '../model/run.js';
import { check, type Shape } from '../model/shape.js';
import { Snapshot } from '../model/snapshot.js';
import { SUMMARY_FORMAT, SUMMARY_VERSION } from './summary-json.js';

const CODE = 'ERR_LOOPSCOPE_INVALID_ARGUMENT';

type Group = Blame & Pick<CulpritFacts, 'count' | 'total' | 'causes' | 'diagnosis' | 'inWorker' | 'routes'>;

interface StoredThread {
  threadId: number;
  snapshot: unknown;
  stalls: (CountedStall & { culprit: Frame | null; stack: Frame[] })[];
  topFunctions?: TopFunction[];
  routes?: ThreadResult['routes'];
  threadPool?: { work: ThreadResult['poolWork'] } | null;
}

interface Stored extends Pick<Run, 'command' | 'directory' | 'duration' | 'threshold'> {
  version: number;
  exit: Run['ending'];
  culprits: Group[];
  threads: StoredThread[];
}

const FRAME: Shape = { function: 'string', file: 'string', line: 'number' };
const CAUSES: Shape = { gc: 'number', descheduled: 'number', suspended: 'number' };
const ROUTE = { route: 'string', time: 'number' } as const;
const EVERY_VERSION: Shape = {
  command: ['string'],
  directory: 'string',
  duration: 'number',
  threshold: 'number',
  exit: { 'code?': 'number', 'signal?': 'string' },
  threads: [
    {
      threadId: 'number',
      stalls: [
        {
          duration: 'number',
          diagnosis: 'string',
          causes: CAUSES,
          phases: {},
          'culprit?': FRAME,
          stack: [FRAME],
        },
      ],
      'topFunctions?': [{ 'caller?': FRAME, culprit: FRAME, time: 'number' }],
      'routes?': [ROUTE],
      'threadPool?': { work: {} },
    },
  ],
};
const FROM_VERSION_2: Shape = {
  culprits: [
    {
      'caller?': FRAME,
      'culprit?': FRAME,
      count: 'number',
      total: 'number',
      causes: CAUSES,
      diagnosis: 'string',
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

/** Version 1 grouped by culprit alone, but its stalls have the stacks that the callers are in. */
function groupsOfVersion1({ threads }: Stored): Group[] {
  return threads.flatMap(({ threadId, stalls }) =>
    stalls.map(({ culprit, stack, duration, causes, diagnosis }) => {
      const at = stack.findIndex(({ file, line }) => file === culprit?.file && line === culprit.line);
      const caller = (at >= 0 && stack.slice(at).find(isOwnFrame)) || null;
      return {
        caller,
        culprit,
        count: 1,
        total: duration,
        causes,
        diagnosis,
        inWorker: threadId !== 0,
        routes: [],
      };
    }),
  );
}

/**
 * What stays the same through an edit, and in another checkout: a function's name and its file within
 * the project. The anonymous functions of a file are one, and so are the functions of a library.
 */
function lastingKey({ caller, culprit }: Blame, directory: string): string | null {
  const frame = caller ?? culprit;
  if (!frame) return null;
  // Windows' rules take both kinds of slash, so runs from two systems compare.
  const file = win32.isAbsolute(frame.file) ? win32.relative(directory, frame.file) : frame.file;
  return packageOf(frame.file) ?? `${file}\0${frame.function}`;
}

/** The first to be added under a key names it. */
function addTo(tallies: Map<string, Tally>, key: string, added: Partial<Tally> & { name: string }): void {
  const tally = tallies.get(key) ?? { ...NO_TALLY, name: added.name };
  for (const field of ['count', 'time', 'ownTime', 'busyTime'] as const) tally[field] += added[field] ?? 0;
  tallies.set(key, tally);
}

function talliesOf(summary: Stored): Pick<ComparedRun, 'callers' | 'routes' | 'functions'> {
  const { directory, threads, version } = summary;
  const [callers, routes, functions] = [new Map(), new Map(), new Map()];
  for (const group of version >= 2 ? summary.culprits : groupsOfVersion1(summary)) {
    const { count, total, causes, diagnosis, inWorker } = group;
    if (!isFault(group) || diagnosis === 'descheduled') continue;
    const blame = blamesCode(group) ? group : { caller: null, culprit: null };
    const name = blameOf(blame, directory) ?? SUBJECTS[diagnosis] ?? 'Unknown code';
    const where = inWorker ? ' in a worker' : '';
    const time = total - causes.suspended;
    const ownTime = time - chanceTimeOf(causes);
    addTo(callers, (lastingKey(blame, directory) ?? name) + where, {
      name: name + where,
      count,
      time,
      ownTime,
    });
    for (const each of group.routes) {
      const share = each.time / total;
      addTo(routes, each.route, {
        name: printable(each.route),
        count: each.count,
        time: time * share,
        ownTime: ownTime * share,
      });
    }
  }
  for (const thread of threads) {
    for (const { route, time } of thread.routes ?? [])
      addTo(routes, route, { name: printable(route), busyTime: time });
    for (const each of (thread.threadId === 0 && thread.topFunctions) || [])
      addTo(functions, lastingKey(each, directory) as string, {
        name: blameOf(each, directory) as string,
        busyTime: each.time,
      });
  }
  return { callers, routes, functions };
}

/** Throws an error with a code for a value that is no usable summary. */
export function readSummary(value: unknown): ComparedRun {
  const summary = checked(value);
  const { command, duration, threshold, exit, threads } = summary;
  return {
    command,
    duration,
    threshold,
    failed: isFailure(exit),
    threads: threads.map((thread) => ({ ...thread, snapshot: Snapshot.fromJSON(thread.snapshot) })),
    poolWork: printable(
      threads.map(({ threadPool }) => sharesOf(threadPool?.work ?? {})).find(Boolean) ?? '',
    ),
    ...talliesOf(summary),
  };
}
