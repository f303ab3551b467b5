import { formatShare } from '../model/format.js';
import type { Diagnosis, StallRecord } from '../model/run.js';

const ADVICE: Record<Diagnosis, string> = {
  cpu: 'This code computes for too long in one go. Do less of it or cache the result, move it to a worker thread, or split it up and await setImmediate from node:timers/promises between the parts.',
  'sync-wait':
    'The thread slept inside a synchronous call, such as a …Sync function or Atomics.wait. Use the asynchronous form, so that the loop can go on while it waits.',
  gc: 'The garbage collector took most of this time. Allocate less here, keep fewer objects alive, or stream large data. If the heap is near its limit, raise --max-old-space-size.',
  starvation:
    'A chain of promises or process.nextTick callbacks kept the loop from turning: awaiting something that is ready does not yield to it. End the chain, or await setImmediate from node:timers/promises now and then.',
  descheduled:
    'The thread was ready to run, but other threads and processes had the CPU. Look at the load on the host and at the CPU limit of the container before changing any code.',
  suspended:
    'The whole process was stopped, by a signal, a debugger, a paused container or a sleeping machine. No code is to blame.',
  loading:
    'Node was finding, reading and compiling modules. That is usual at start-up. To shorten it, bundle the program or load rarely used modules later; while serving, avoid it by loading them at the start.',
  unknown: 'The cause could not be measured. Run again with --profile, which sees through native calls.',
};

const ENDLESS =
  'It never returned to the loop. Look for a loop whose condition cannot change, a regular expression that backtracks, or a synchronous call that waits for ever.';
const ENDLESS_WITHOUT_STACK =
  'It never returned to the loop, and left no stack: it was inside a native call such as execSync or readFileSync, or was stopped before a stack was taken.';
const IN_WORKER =
  'This code computes for long in one go, in a worker thread. That is fine if the worker is there for it, and matters only if its own messages and timers must not wait.';
const SYNCHRONOUS_WORK =
  'has an asynchronous form, which leaves the loop free while the work is done on another thread. Use that.';

/** The call into Node that the stack ends in, such as `pbkdf2Sync`. */
function synchronousCall({ stack }: StallRecord): string | undefined {
  const outside = stack.findIndex(({ file }) => file !== '' && !file.startsWith('node:'));
  return /\w+Sync$/.exec(stack[outside - 1]?.function ?? '')?.[0];
}

function remedy(stall: StallRecord): string {
  const { diagnosis, unfinished, stack } = stall;
  if (unfinished && diagnosis === 'unknown') return stack.length > 0 ? ENDLESS : ENDLESS_WITHOUT_STACK;
  const call = diagnosis === 'cpu' || diagnosis === 'sync-wait' ? synchronousCall(stall) : undefined;
  if (call) return `${call} ${SYNCHRONOUS_WORK}`;
  return diagnosis === 'cpu' && stall.threadId !== 0 ? IN_WORKER : ADVICE[diagnosis];
}

export function adviceFor(stall: StallRecord): string {
  const { cause, causes, diagnosis, duration } = stall;
  if (cause !== 'descheduled' || diagnosis === cause) return remedy(stall);
  const share = formatShare((causes.descheduled ?? 0) / duration);
  return `${remedy(stall)} The host was busy too: the thread waited for a CPU for ${share} of the time.`;
}
