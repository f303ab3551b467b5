import { formatShare } from '../model/format.js';
import { largest } from '../model/numbers.js';
import type { PoolWork } from '../model/record.js';
import type { StallRecord } from '../model/summary.js';
import { adviceForActivity } from './activity-advice.js';
import { DIAGNOSES, isProgramsFault, isThrottled } from './diagnosis.js';

const ENDLESS =
  'It never returned to the loop. Look for a loop whose condition cannot change, a regular expression that backtracks, or a synchronous call that waits for ever.';
const ENDLESS_WITHOUT_STACK =
  'It never returned to the loop, and left no stack: it was stopped before one could be taken.';
const IN_WORKER =
  'This code computes for long in one go, in a worker thread. That is fine if the worker is there for it, and matters only if its own messages and timers must not wait.';
const THROTTLED =
  'The container had used up its CPU limit, so the kernel held the process back. Raise the limit, or run fewer threads and processes under it, before changing any code.';
const TERMINATED =
  'The worker was terminated, or its process ended, before this code returned to the loop. If it should have finished by then, look for an endless loop or a call that waits for ever.';
const SYNCHRONOUS_WORK =
  'has an asynchronous form, which leaves the loop free while the work is done on another thread. Use that.';

/** The call into Node that the stack ends in, such as `pbkdf2Sync`. */
function synchronousCall({ stack }: StallRecord): string | undefined {
  const outside = stack.findIndex(({ file }) => file !== '' && !file.startsWith('node:'));
  return /\w+Sync$/.exec(stack[outside - 1]?.function ?? '')?.[0];
}

/** The first advice that fits. */
function remedy(stall: StallRecord): string {
  const { diagnosis, unfinished, stack, threadId, waitsIn, activity } = stall;
  const { advice } = DIAGNOSES[diagnosis];
  if (unfinished && stall.outOfHeap) return HEAP_ADVICE;
  if (diagnosis === 'descheduled' && isThrottled(stall)) return THROTTLED;
  if (!isProgramsFault(stall) || diagnosis === 'starvation') return advice;
  if (diagnosis === 'overload') return adviceForActivity(activity, 'overload') ?? advice;
  const ofActivity = adviceForActivity(activity, 'block');
  if (diagnosis === 'gc') return ofActivity ?? advice;
  // Loading a module reads it with a synchronous call that has no other form there.
  const call = activity !== 'loading modules' && synchronousCall(stall);
  const fitting = [
    call && `${call} ${SYNCHRONOUS_WORK}`,
    unfinished && threadId !== 0 && TERMINATED,
    unfinished && (stack.length > 0 || activity ? ENDLESS : ENDLESS_WITHOUT_STACK),
    diagnosis === 'large-read' && !activity?.endsWith('message') && advice,
    ofActivity,
    diagnosis === 'cpu' && threadId !== 0 && IN_WORKER,
  ];
  return (fitting.find(Boolean) || advice) + (waitsIn ? ` It waited in the system call ${waitsIn}.` : '');
}

/** `all` are the times of everything that `stall` is typical of. */
export function adviceFor(
  stall: StallRecord,
  all: Pick<StallRecord, 'causes' | 'duration' | 'throttled'>,
): string {
  const { diagnosis } = stall;
  const { causes, duration } = all;
  const cause = largest(causes);
  if (diagnosis === cause || (cause !== 'descheduled' && cause !== 'suspended')) return remedy(stall);
  const share = `for ${formatShare(causes[cause] / duration)} of the time`;
  if (cause === 'suspended')
    return `${remedy(stall)} The process was paused ${share}, which no code is to blame for.`;
  if (isThrottled(all))
    return `${remedy(stall)} The container's CPU limit also held the thread back ${share}.`;
  return `${remedy(stall)} The thread also waited for a CPU ${share}.`;
}

export const ACCEPT_ADVICE =
  'Have clients or a proxy keep their connections alive, or shorten the iterations: run more processes, or shed load with loopscope/pressure. A larger backlog only lets more of them wait.';
export const CAPACITY_ADVICE =
  'Make the functions that take the most time cheaper, or add capacity with more processes or instances.';

export const MISSING_ADVICE =
  'Records are dropped when there is no room for them. Free space in the temporary folder and in /dev/shm, and run again.';

export const HEAP_ADVICE =
  'Keep less in memory at once: stream or page large data, and bound caches and queues. To see what fills the heap, start Node with --heapsnapshot-near-heap-limit=1. If all of it is needed, raise --max-old-space-size, or the resourceLimits of a worker.';

export const MEMORY_LIMIT_ADVICE =
  'Raise the limit, or keep less in memory. Buffers and other processes count towards the limit, and --max-old-space-size does not bound them. The memory chart of the report shows whether the heap or external memory grew.';

export const GC_ADVICE =
  'Allocate less in the functions that take the most time, and keep fewer objects alive. If the collections are mostly minor, raise --max-semi-space-size; if the heap is near its limit, raise --max-old-space-size.';

/** `work` is what mostly fills the pool, if that is known. */
export function poolAdvice(size: number, work: PoolWork | undefined): string {
  const raise = `Set UV_THREADPOOL_SIZE above ${size} in the environment before Node starts`;
  if (work === 'dns')
    return `${raise}, cache the lookups, or keep connections alive so that fewer are needed.`;
  if (work === 'crypto' || work === 'zlib')
    return `Run fewer ${work} jobs at once than the pool has threads, so that other work finds one free. ${raise} to make room; more threads than cores will not finish the ${work} work sooner.`;
  return `${raise}, or run fewer fs, crypto and zlib jobs at once.`;
}
