import type { Frame } from '../model/frame.js';
import type { RawSample } from '../monitor/binding.js';
import { type Checkpoint, checkpointOf, isCalledFromLoop } from './checkpoints.js';

export interface Sample {
  /** When it was asked for. */
  time: number;
  /** The milliseconds of the stall that it stands for. */
  duration: number;
  /** It was taken only after a native call or a collection, and may lack the function that blocked. */
  late: boolean;
  /** Innermost first. Empty if no JavaScript was running when it was taken. */
  stack: Frame[];
}

interface Answer extends RawSample {
  checkpoint: Checkpoint;
  /** Where the innermost frame is. */
  spot: string;
  lateness: number;
}

// Running JavaScript answers within microseconds, and a loop soonest. One slower answer may be a
// cold cache; mostly slower ones mean short native calls, whose time lands on the next checkpoint.
const USUALLY_WITHIN: Record<Checkpoint, number> = { loop: 0.003, entry: 0.02, call: 0.1 };
const PROMPT = 0.02;
const LATE = 0.1;
// The first sample speaks for at most this many times as long before it as came after it.
const REACH_BACK = 4;

function toAnswer(sample: RawSample): Answer {
  const [top] = sample.stack;
  return {
    ...sample,
    checkpoint: checkpointOf(sample),
    spot: top ? `${top.file}:${top.line}:${top.column}` : '',
    lateness: sample.served - sample.requested - sample.inRunQueue,
  };
}

function isSlow({ lateness, checkpoint }: Answer, strictness = 1): boolean {
  return lateness * strictness > USUALLY_WITHIN[checkpoint];
}

/** How many more of the answers were slow than quick. */
function slowMajority(answers: readonly Answer[], strictness = 1): number {
  const slow = answers.filter((answer) => isSlow(answer, strictness));
  // Time in the run queue is known too roughly to show that an answer was quick.
  const quick = answers.filter((answer) => answer.inRunQueue === 0 && !slow.includes(answer));
  return slow.length - quick.length;
}

/** Whether other answers show that the innermost function was running before the request. */
function isCorroborated(answer: Answer, all: readonly Answer[]): boolean {
  const wasHeldUpThere = answer.checkpoint === 'call' || answer.inGc > answer.lateness * 0.8;
  return all.some(
    (other) => other !== answer && other.spot === answer.spot && (wasHeldUpThere || other.lateness <= PROMPT),
  );
}

/** Removes the innermost frame where it may be innocent. */
function judge(answers: readonly Answer[]): Pick<Sample, 'late' | 'stack'>[] {
  const mostlySlow = slowMajority(answers) > 0;
  const clearlyQuick = slowMajority(answers, 2) < 0;
  return answers.map((answer) => {
    const { checkpoint, lateness, stack } = answer;
    // A function that a loop keeps calling may just be the first checkpoint after that loop's own
    // native calls. One that is being entered has done nothing yet.
    const mayFollow = !clearlyQuick && checkpoint === 'loop' && isCalledFromLoop(answer);
    const hasJustBegun = checkpoint === 'entry' || (mayFollow && mostlySlow);
    const wasRunning = !hasJustBegun && (lateness <= LATE || isCorroborated(answer, answers));
    return {
      late: (lateness > LATE && !wasRunning) || (mostlySlow && isSlow(answer)) || mayFollow,
      stack: wasRunning ? stack : stack.slice(1),
    };
  });
}

/** In a chain of short promise callbacks many answers come from between two, and tell nothing. */
function insidePromiseChain(answers: readonly Answer[]): Answer[] | undefined {
  const inside = answers.filter(({ stack, lateness }) => stack.length > 0 || lateness > PROMPT);
  const spots = inside.flatMap(({ spot }) => spot || []);
  const repeats = new Set(spots).size < spots.length;
  return repeats && inside.length < answers.length * 0.8 ? inside : undefined;
}

/** Turns the watchdog's samples into ones that add up to the time from `start` to `end`. */
export function weighSamples(raw: readonly RawSample[], start: number, end: number): Sample[] {
  // A request left over as the stall ended was not late; it was simply not needed.
  const all = raw.map(toAnswer).filter(({ served, lateness }) => served < end || lateness > LATE);
  if (all.length === 0) return [];
  const chain = insidePromiseChain(all);
  const answers = chain ?? all;
  const verdicts =
    chain?.map(({ stack, lateness }) => ({ late: true, stack: stack.slice(lateness > LATE ? 1 : 0) })) ??
    judge(all);

  const seenFrom = Math.max(start, all[0].requested - REACH_BACK * (end - all[0].requested));
  const unseen = seenFrom > start ? [{ time: start, duration: seenFrom - start, late: true, stack: [] }] : [];
  const seen = answers.map(({ requested, served }, index) => {
    const from = index === 0 ? seenFrom : (answers[index - 1].served + requested) / 2;
    const to = index === answers.length - 1 ? end : (served + answers[index + 1].requested) / 2;
    return { time: requested, duration: Math.max(0, to - from), ...verdicts[index] };
  });
  return [...unseen, ...seen];
}
