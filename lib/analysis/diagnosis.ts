// One table says what shows each diagnosis of a stall, whom it counts against, and what to do about it.
// It imports nothing of Node's, so the page can use it too.
import type { Frame } from '../model/frame.js';
import { largest } from '../model/numbers.js';
import type { Charge, StallFacts } from '../model/stall.js';
import type { Diagnosis } from '../model/summary.js';

/** A thread that ends in a stall this long is taken to have been stuck. */
export const FINAL_HANG_MS = 1000;

type Diagnosed = { diagnosis: Diagnosis };

interface Evidence extends Charge {
  /** Its callbacks handed on one read from one socket. */
  isRead: boolean;
  /** It would have been no stall without the time that was taken from the process. */
  heldUp: boolean;
  /** The largest cause of the rest. */
  ownCause: Diagnosis;
}

interface Row {
  shows(evidence: Evidence): boolean;
  label: string;
  against: 'program' | 'host' | 'nobody';
  /** False where the code that a stall happens to catch differs from one run to the next. */
  blamesCode: boolean;
  /** What to name where there is no code to. */
  subject?: string;
  advice: string;
}

/** The first that shows is the diagnosis. */
export const DIAGNOSES: Record<Diagnosis, Row> = {
  suspended: {
    shows: ({ heldUp, cause }) => heldUp && cause === 'suspended',
    label: 'Suspended',
    against: 'nobody',
    blamesCode: false,
    subject: 'A pause of the process',
    advice:
      'The whole process was stopped, by a signal, a debugger, a paused container or a sleeping machine. No code is to blame.',
  },
  expected: {
    shows: ({ kind }) => kind === 'expected',
    label: 'Expected',
    against: 'nobody',
    blamesCode: true,
    advice: 'The program declared this block with loop.expect().',
  },
  loading: {
    shows: ({ kind, unfinished, duration }) =>
      kind === 'loading' && !(unfinished && duration >= FINAL_HANG_MS),
    label: 'Module loading',
    against: 'nobody',
    blamesCode: false,
    subject: 'Loading modules',
    advice:
      'Node was finding, reading and compiling modules. That is usual at start-up. To shorten it, bundle the program or load rarely used modules later; while serving, avoid it by loading them at the start.',
  },
  descheduled: {
    shows: ({ heldUp, cause }) => heldUp && cause === 'descheduled',
    label: 'Waiting for a CPU',
    against: 'host',
    blamesCode: false,
    subject: 'Waiting for a CPU',
    advice:
      "The thread was ready to run, but had no CPU. Other processes may have had it, or this one's own threads: workers, the thread pool, or V8's compiler and garbage collector. Look at the load on the host and at how many cores the process may use before changing any code.",
  },
  overload: {
    shows: ({ kind }) => kind === 'overload',
    label: 'Overload',
    against: 'program',
    blamesCode: false,
    subject: 'Many short callbacks',
    advice:
      'Many short callbacks ran back to back, and no single one is to blame: work came in faster than one thread could do it. Add capacity with more processes or instances, shed load with loopscope/pressure, or make each callback cheaper.',
  },
  'sync-wait': {
    shows: ({ ownCause }) => ownCause === 'sync-wait',
    label: 'Synchronous wait',
    against: 'program',
    blamesCode: true,
    advice:
      'The thread slept inside a synchronous call, such as a …Sync function or Atomics.wait. Use the asynchronous form, so that the loop can go on while it waits.',
  },
  gc: {
    shows: ({ ownCause }) => ownCause === 'gc',
    label: 'Garbage collection',
    against: 'program',
    blamesCode: true,
    subject: 'Garbage collection',
    advice:
      'The garbage collector took most of this time. Allocate less here, keep fewer objects alive, or stream large data. If the heap is near its limit, raise --max-old-space-size.',
  },
  'large-read': {
    shows: ({ isRead }) => isRead,
    label: 'Large read',
    against: 'program',
    blamesCode: true,
    advice:
      'One socket delivered much data at once, and all of it was handled before the loop turned. Ask for less at a time, as with a cursor, a page or a stream that pauses. More capacity would not help.',
  },
  starvation: {
    // A library's work, or work spread over many functions, is long whether or not it awaits on the way.
    shows: ({ starvation, culprit, caller, exact }) =>
      starvation && (culprit === null || (exact && culprit.file === caller?.file)),
    label: 'Starvation',
    against: 'program',
    blamesCode: true,
    advice:
      'A chain of promises or process.nextTick callbacks kept the loop from turning: awaiting something that is ready does not yield to it. End the chain, or await setImmediate from node:timers/promises now and then.',
  },
  cpu: {
    shows: ({ ownCause }) => ownCause === 'cpu',
    label: 'CPU work',
    against: 'program',
    blamesCode: true,
    advice:
      'This code computes for too long in one go. Do less of it or cache the result, move it to a worker thread, or split it up and await setImmediate from node:timers/promises between the parts.',
  },
  unknown: {
    shows: () => true,
    label: 'Unknown',
    against: 'program',
    blamesCode: true,
    advice:
      'The thread was kept from its loop, but whether it computed or waited could not be measured. Make the call asynchronous, split the work up, or move it to a worker thread.',
  },
};

/** How long a stall would have lasted on a machine with a CPU to spare. Every gate judges this. */
export function ownTimeOf({ duration, causes }: Pick<StallFacts, 'duration' | 'causes'>): number {
  return duration - causes.descheduled - causes.suspended;
}

export function diagnosisOf(facts: Omit<Evidence, 'heldUp' | 'ownCause'>, threshold: number): Diagnosis {
  const { descheduled, suspended, ...own } = facts.causes;
  const evidence = { ...facts, heldUp: ownTimeOf(facts) < threshold, ownCause: largest(own) };
  return (Object.keys(DIAGNOSES) as Diagnosis[]).find((each) => DIAGNOSES[each].shows(evidence)) as Diagnosis;
}

/** Whether it is a problem at all. The others are only shown. */
export const isFault = ({ diagnosis }: Diagnosed): boolean => DIAGNOSES[diagnosis].against !== 'nobody';

export const isProgramsFault = ({ diagnosis }: Diagnosed): boolean =>
  DIAGNOSES[diagnosis].against === 'program';

export const blamesCode = ({ diagnosis }: Diagnosed): boolean => DIAGNOSES[diagnosis].blamesCode;

export function failsGate(
  stall: Diagnosed & Pick<StallFacts, 'duration' | 'causes'>,
  threshold: number,
): boolean {
  return isProgramsFault(stall) && ownTimeOf(stall) >= threshold;
}

/** The line to look at: the user's own if one was on the stack. */
export function blamedFrame(stall: Diagnosed & Pick<StallFacts, 'caller' | 'culprit'>): Frame | null {
  return blamesCode(stall) ? (stall.caller ?? stall.culprit) : null;
}

/** Whether its wait for a CPU was mostly the doing of the container's limit. */
export function isThrottled({ throttled, causes }: Pick<StallFacts, 'throttled' | 'causes'>): boolean {
  return throttled > causes.descheduled / 2;
}
