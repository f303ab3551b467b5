// summary.json, described in docs/profiling.md. Removing or changing a field needs a new version.

import { adviceFor } from '../analysis/advice.js';
import { finalPoolOf, gcTimeOf } from '../analysis/figures.js';
import { topFunctions } from '../analysis/top-functions.js';
import { verdictOn } from '../analysis/verdict.js';
import type { Distribution } from '../model/distribution.js';
import { largest } from '../model/numbers.js';
import type { CulpritFacts, CulpritTotal, Run, ThreadResult } from '../model/run.js';

export const SUMMARY_FORMAT = 'loopscope.summary';
export const SUMMARY_VERSION = 2;

const TOP_LISTED = 50;

export function percentilesOf(distribution: Distribution): Record<'p50' | 'p90' | 'p99' | 'max', number> {
  const [p50, p90, p99] = [50, 90, 99].map((p) => distribution.percentile(p));
  return { p50, p90, p99, max: distribution.max };
}

/** What both the summary and the page say of a culprit. */
export function factsOf(culprit: CulpritTotal): CulpritFacts {
  const { count, total, exact, causes, phases, routes, worst, typical } = culprit;
  return {
    exact,
    count,
    total,
    longest: worst.duration,
    kind: typical.kind,
    inWorker: typical.threadId !== 0,
    phase: largest(phases),
    phases,
    diagnosis: typical.diagnosis,
    causes,
    routes,
    unfinished: worst.unfinished,
    advice: adviceFor(typical),
  };
}

function summarizeCulprit(total: CulpritTotal): object {
  const { frame, typical, source } = total;
  return {
    caller: frame && typical.caller,
    culprit: frame && typical.culprit,
    ...factsOf(total),
    throttled: total.throttled,
    source: source.find(({ line }) => line === frame?.line)?.text.trim() ?? null,
  };
}

function summarizeThread(thread: ThreadResult, profile: string | null): object {
  const { pid, threadId, script, node, origin, snapshot, stalls, foldedIterations } = thread;
  const threadPool = finalPoolOf(snapshot);
  return {
    pid,
    threadId,
    script,
    name: thread.name,
    node,
    origin,
    delay: percentilesOf(snapshot.delay),
    timerLateness: snapshot.timerLateness && percentilesOf(snapshot.timerLateness),
    threadPool: threadPool && {
      size: threadPool.size,
      delay: percentilesOf(threadPool.delay),
      dnsDelay: percentilesOf(threadPool.dnsDelay),
      work: thread.poolWork,
      waitAtExit: thread.poolWaitAtExit,
    },
    gcTime: gcTimeOf(snapshot),
    topFunctions: topFunctions(thread.busyTree).slice(0, TOP_LISTED),
    routes: thread.routes.slice(0, TOP_LISTED),
    folded: { iterations: foldedIterations, stalls: snapshot.stalls - stalls.length },
    profile,
    stalls,
    snapshot,
  };
}

export function summaryOf(run: Run, profileFiles: ReadonlyMap<ThreadResult, string>): object {
  const { command, directory, startedAt, duration, ending, threshold } = run;
  return {
    format: SUMMARY_FORMAT,
    version: SUMMARY_VERSION,
    command,
    directory,
    startedAt: new Date(startedAt).toISOString(),
    duration,
    exit: ending,
    threshold,
    verdict: verdictOn(run),
    culprits: run.culprits.map(summarizeCulprit),
    threads: run.threads.map((thread) => summarizeThread(thread, profileFiles.get(thread) ?? null)),
  };
}
