// summary.json, described in docs/profiling.md. Removing or changing a field needs a new version.

import { adviceFor } from '../analysis/advice.js';
import { verdictOn } from '../analysis/verdict.js';
import type { Distribution } from '../index.js';
import { largest } from '../model/numbers.js';
import type { CulpritFacts, CulpritTotal, Run, ThreadResult } from '../model/run.js';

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
    source: source.find(({ line }) => line === frame?.line)?.text.trim() ?? null,
  };
}

function summarizeThread(thread: ThreadResult, profile: string | null): object {
  const { pid, threadId, script, node, origin, snapshot, stalls, foldedIterations } = thread;
  return {
    pid,
    threadId,
    script,
    node,
    origin,
    delay: percentilesOf(snapshot.delay),
    timerLateness: snapshot.timerLateness && percentilesOf(snapshot.timerLateness),
    folded: { iterations: foldedIterations, stalls: snapshot.stalls - stalls.length },
    profile,
    stalls,
    snapshot,
  };
}

export function summaryOf(run: Run, profileFiles: ReadonlyMap<ThreadResult, string>): object {
  const { command, directory, startedAt, duration, ending, threshold } = run;
  return {
    format: 'loopscope.summary',
    version: 2,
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
