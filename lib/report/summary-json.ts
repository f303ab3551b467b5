// Writes summary.json, described in docs/formats.md. Removing or changing a field needs a new version.
import { culpritOf } from '../analysis/culprit-totals.js';
import type { Run, ThreadResult } from '../model/run.js';
import type { ThreadSummary } from '../model/summary.js';

export const SUMMARY_FORMAT = 'loopscope.summary';
export const SUMMARY_VERSION = 2;

/** Without what only the charts, the trace and the profiles need. */
export function threadSummaryOf(thread: ThreadResult): ThreadSummary {
  const { timeline, events, sampleOrder, stallTree, busyTree, poolWaitAtExit, ...summary } = thread;
  return summary;
}

export function summaryJsonOf(run: Run, profileFiles: ReadonlyMap<ThreadResult, string>): object {
  const { command, directory, startedAt, duration, ending, threshold, crashes, missing, verdict } = run;
  return {
    format: SUMMARY_FORMAT,
    version: SUMMARY_VERSION,
    command,
    directory,
    startedAt: new Date(startedAt).toISOString(),
    duration,
    exit: ending,
    stop: run.stop,
    threshold,
    crashes,
    missing,
    history: run.history,
    verdict,
    culprits: run.culprits.map(culpritOf),
    threads: run.threads.map((thread) => ({
      ...threadSummaryOf(thread),
      profile: profileFiles.get(thread) ?? null,
    })),
  };
}
