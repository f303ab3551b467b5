// What each line of a saved recording must look like. docs/formats.md describes it for people.
import { PHASES } from '../../../model/phases.js';
import { POOL_WORK, type RawSamples } from '../../../model/record.js';
import type { CountersEntry, Entry, Header } from '../../../model/recording.js';
import { all, between, check, indexInto, oneOf, type Rule, type Shape } from '../../../model/shape.js';
import { USAGE_FIELDS } from '../../../model/usage.js';
import { CENSUS_ENTRIES } from './census-format.js';
import { type CountersChange, HISTOGRAM_NAMES } from './counters.js';

export const RECORDING_FILE = 'recording.jsonl.gz';
export const RECORDING_FORMAT = 'loopscope.recording';
export const HISTORY_FORMAT = 'loopscope.history';
export const VERSIONS = { [RECORDING_FORMAT]: 1, [HISTORY_FORMAT]: 1 };

/** What an hour's file of a history says of itself. */
export interface Thinning {
  /** The names of the parts that it was made from. */
  parts: string[];
  /** It has counters at most this often. */
  slotMs: number;
  /** The least time that one sample of a profile stands for. */
  sampleMs: number;
  /** Threads that ended, and of which it has nothing. */
  droppedThreads: number;
}

export interface SavedHeader extends Header {
  format: keyof typeof VERSIONS;
  version: number;
  /** Where the loopscope that made it had its code, so that another can tell those frames from the program's. */
  codeDirectory: string;
  thinning?: Thinning;
}

export type SavedEntry =
  | Exclude<Entry, CountersEntry>
  | (Omit<CountersEntry, 'counters'> & { thread: number; change: CountersChange });

const DEEPEST_STACK = 1000;

const AMOUNT = between(0, 1e15);
/** A difference of two clocks can be below zero. */
const TIME = between(-1e15, 1e15);
const POSITIVE = between(Number.MIN_VALUE, 1e15);
const FLAG = oneOf(true, false);
const PHASE = oneOf(...PHASES);

const lengthOf =
  (least: number, most: number): Rule =>
  (list) =>
    Array.isArray(list) && list.length >= least && list.length <= most
      ? undefined
      : `a list of ${least} to ${most} items`;

const FRAME: Shape = {
  function: 'string',
  file: 'string',
  line: AMOUNT,
  column: AMOUNT,
  'mapFailure?': 'string',
};
const HELD_UP: Record<string, Shape> = {
  ...all(AMOUNT, 'requests', 'longest'),
  routes: [{ route: 'string', requests: AMOUNT }],
};
const HISTOGRAM: Shape = { ...all(AMOUNT, 'sum', 'min', 'max'), open: [TIME], gains: [AMOUNT] };
const PHASE_EVENT: Shape = { phase: PHASE, ...all(TIME, 'iteration', 'start', 'duration', 'wait?') };
const TIMER_EVENT: Shape = {
  kind: oneOf('timeout', 'interval'),
  ...all(TIME, 'delay', 'due', 'lateness', 'iteration'),
};

const SAMPLES = {
  scripts: [{ id: AMOUNT, url: 'string' }],
  frames: [lengthOf(6, 6)],
  stacks: [lengthOf(0, DEEPEST_STACK)],
  'nativeFrames?': [['string']],
  'nativeStacks?': [lengthOf(0, DEEPEST_STACK)],
  contexts: lengthOf(0, Infinity),
  originals: {},
} satisfies Shape;

const TIMES = all(
  TIME,
  'cpu',
  'gc',
  'gcCpu',
  'runQueue?',
  'throttled',
  'suspended',
  'runnable',
  'asleep',
  'sleeps?',
);
const BLOCK: Shape = {
  start: TIME,
  ...all(POSITIVE, 'duration', 'callbacks'),
  phase: indexInto(PHASES),
  starvation: FLAG,
  'times?': TIMES,
};

const STALL: Record<string, Shape> = {
  ...SAMPLES,
  ...all(TIME, 'start', 'iteration', 'earlierWait', 'watchedFrom', 'expected'),
  ...all(TIME, 'callbacks', 'longestCallback', 'longestCallbackStart'),
  ...all(FLAG, 'starvation', 'unfinished'),
  duration: POSITIVE,
  phases: [TIME],
  'times?': TIMES,
  'blocks?': [BLOCK],
  'alike?': all(AMOUNT, 'count', 'time'),
};

export const HEADER: Shape = {
  command: ['string'],
  ...all('string', 'directory', 'codeDirectory'),
  ...all(AMOUNT, 'startedAt', 'origin'),
  threshold: POSITIVE,
  profiled: FLAG,
  'thinning?': { parts: ['string'], slotMs: POSITIVE, ...all(AMOUNT, 'sampleMs', 'droppedThreads') },
};

const ENTRIES: Record<SavedEntry['type'], Shape> = {
  start: {
    ...all(AMOUNT, 'pid', 'threadId'),
    ...all(TIME, 'origin', 'start'),
    threshold: POSITIVE,
    node: 'string',
    'wallOrigin?': AMOUNT,
    'hasProfile?': FLAG,
    'continues?': TIME,
  },
  name: all('string', 'script', 'name'),
  requests: {
    route: 'string',
    count: AMOUNT,
    'times?': all(AMOUNT, 'timed', 'latency', 'queued', 'stalled'),
  },
  heldUp: { during: TIME, ...HELD_UP, 'groups?': [{ ...HELD_UP, ...all(TIME, 'from', 'to') }] },
  acceptQueue: all(AMOUNT, 'connections', 'longestWait', 'time', 'longestQueue', 'limit'),
  crash: { pid: AMOUNT, reason: 'string' },
  ...CENSUS_ENTRIES,
  stall: STALL,
  hang: { ...STALL, 'outOfHeap?': { ...all(AMOUNT, 'used', 'limit', 'before'), reason: 'string' } },
  profile: SAMPLES,
  end: { time: TIME, hasPoolWork: FLAG },
  counters: {
    phase: PHASE,
    ...all(TIME, 'iteration', 'phaseStart', 'stretchStart?'),
    poolWork: all(AMOUNT, ...POOL_WORK),
    ...all(AMOUNT, 'runQueueTime?', 'stallCount?'),
    'usage?': all(AMOUNT, ...USAGE_FIELDS),
    'containerMemory?': { used: AMOUNT, limit: between(1, 2 ** 62) },
    'requests?': [{ route: 'string', count: AMOUNT }],
    'lost?': all(AMOUNT, 'records', 'stalls'),
    change: {
      ...all(AMOUNT, 'start', 'elapsed', 'waitTime', 'iterations', 'events', 'eventsWaiting'),
      hasGc: FLAG,
      'pool?': all(AMOUNT, 'size', 'waiting'),
      histograms: all(HISTOGRAM, ...HISTOGRAM_NAMES.map((name) => `${name}?`)),
    },
  },
  events: { first: AMOUNT, 'stall?': TIME, events: [{}] },
  missing: { pid: AMOUNT, reason: 'string' },
  gap: { ...all(AMOUNT, 'from', 'to'), reason: 'string' },
  gone: { time: TIME, 'exitCode?': 'number', 'signal?': oneOf('SIGTERM') },
  source: { frame: FRAME, lines: [{ line: AMOUNT, text: 'string' }] },
  exit: {
    duration: AMOUNT,
    'stolenShare?': AMOUNT,
    'stop?': { reason: oneOf('timeout', 'interrupt'), at: AMOUNT },
    ending: { 'code?': 'number', 'signal?': 'string' },
  },
};

function checkSamples(raw: RawSamples): void {
  const { scripts, frames, stacks, contexts, samples } = raw;
  const [nativeFrames, nativeStacks] = [raw.nativeFrames ?? [], raw.nativeStacks ?? []];
  const script = indexInto(scripts);
  const frame: Rule = (value) => {
    const [name, index, ...positions] = value as unknown[];
    const isFrame = typeof name === 'string' && !script(index) && !positions.some(AMOUNT);
    return isFrame ? undefined : `a name, an index below ${scripts.length} and four positions`;
  };
  check(frames, [frame], 'frames');
  check(stacks, [[indexInto(frames)]], 'stacks');
  check(nativeFrames, [lengthOf(2, 2)], 'nativeFrames');
  check(nativeStacks, [[indexInto(nativeFrames)]], 'nativeStacks');
  check(
    contexts.filter((each) => each !== null),
    [all('string', 'method?', 'route?', 'operation?', 'traceId?')],
    'contexts',
  );
  const sample = {
    ...all(TIME, 'serial', 'time', 'weight'),
    ...all(AMOUNT, 'queued?', 'slept?'),
    state: oneOf('running', 'asleep', 'gc', 'any'),
    stack: indexInto(stacks),
    'native?': indexInto(nativeStacks),
    'context?': indexInto(contexts),
    'systemCall?': 'string',
  } satisfies Shape;
  check(samples, [sample], 'samples');
}

/** Undefined for a type that a later loopscope has added. It throws an error that names a wrong field. */
export function checkedEntry(line: object): SavedEntry | undefined {
  check(line, { type: 'string' }, '');
  const entry = line as SavedEntry;
  if (!Object.hasOwn(ENTRIES, entry.type)) return undefined;
  check(entry, ENTRIES[entry.type], '');
  if (entry.type !== 'source' && entry.type !== 'exit' && entry.type !== 'missing' && entry.type !== 'gap')
    check(entry.thread, AMOUNT, 'thread');
  if (entry.type === 'stall' || entry.type === 'hang')
    check(entry.phases, lengthOf(PHASES.length, PHASES.length), 'phases');
  if (entry.type === 'stall' || entry.type === 'hang' || entry.type === 'profile') {
    checkSamples(entry);
    check(Object.values(entry.originals), [FRAME], 'originals');
  }
  if (entry.type === 'events')
    for (const event of entry.events) check(event, 'phase' in event ? PHASE_EVENT : TIMER_EVENT, 'an event');
  return entry;
}
