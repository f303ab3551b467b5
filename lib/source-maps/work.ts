// Long work is written once, as a generator, and then run either at once or in slices.
import { setTimeout, uptime } from '../built-ins.js';

const SLICE_MS = 0.25;

const now = (): number => uptime() * 1000;

/** A call to the file system, in its blocking and its asynchronous form. */
interface Io<Result> {
  now(): Result;
  later(): Promise<Result>;
}

/** Yields nothing where it may be paused, which must be every few microseconds of optimised code. */
export type Work<Result> = Generator<Io<unknown> | undefined, Result, unknown>;

export function* io<Result>(call: Io<Result>): Work<Result> {
  return (yield call) as Result;
}

export function runNow<Result>(work: Work<Result>): Result {
  let step = work.next();
  while (!step.done) {
    let result: unknown;
    try {
      result = step.value?.now();
    } catch (error) {
      step = work.throw(error);
      continue;
    }
    step = work.next(result);
  }
  return step.value;
}

// All work shares one queue and one allowance, or many short slices would add up to a long one.
let queue: Promise<unknown> = Promise.resolve();
let spentMs = 0;

async function runInSlices<Result>(work: Work<Result>): Promise<Result> {
  let resume = () => work.next();
  for (;;) {
    if (spentMs >= SLICE_MS) {
      // An unreferenced immediate would not wake a sleeping loop, and a timer does.
      await new Promise((resolve) => setTimeout(resolve, 1).unref());
      spentMs = 0;
    }
    const start = now();
    const step = resume();
    spentMs += now() - start;
    if (step.done) return step.value;
    resume = step.value
      ? await step.value.later().then(
          (result) => () => work.next(result),
          (error) => () => work.throw(error),
        )
      : () => work.next();
  }
}

/** Does not keep the process alive, so the promise stays pending if the process has nothing else to do. */
export function runLater<Result>(work: Work<Result>): Promise<Result> {
  const result = queue.then(() => runInSlices(work));
  queue = result.catch(() => {});
  return result;
}
