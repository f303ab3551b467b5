// The tools that name what blocks a loop, each reduced to the one function that it points at.
import { once } from 'node:events';
import { isMainThread, parentPort, Worker } from 'node:worker_threads';
import { loopscope, require } from './tools.ts';

export const THRESHOLD = 50;
const SENTRY = '@sentry/node-native-stacktrace';
const HEARTBEAT = 2;

export interface Finding {
  duration: number;
  /** "function file", or null for nobody. */
  named: string | null;
  /** The peers have no way to express doubt, so all their answers are exact. */
  exact: boolean;
}

type Detector = (report: (finding: Finding) => void) => unknown;

function ours(profile: boolean): Detector {
  return (report) =>
    loopscope()
      .monitor({ stallThreshold: THRESHOLD, profile })
      .on('stall', ({ duration, culprit, exact }) =>
        report({ duration, named: culprit && `${culprit.function} ${culprit.file}`, exact }),
      );
}

function firstApplicationFrame(frames: string[]): string | null {
  return frames.find((frame) => /[\\/].*\.[jt]s\b/.test(frame) && !/node:|blocked-at/.test(frame)) ?? null;
}

export const DETECTORS: Record<string, Detector> = {
  loopscope: ours(false),
  'loopscope, profile': ours(true),
  'blocked-at': (report) =>
    require('blocked-at')(
      (duration: number, stack: string[]) => {
        const frames = stack.map((line) => line.replace(/^\s*at (async )?(\w+\.)?/, ''));
        report({ duration, named: firstApplicationFrame(frames), exact: true });
      },
      { threshold: THRESHOLD },
    ),
  async Sentry(report) {
    const { registerThread, threadPoll } = require(SENTRY);
    registerThread();
    setInterval(threadPoll, HEARTBEAT);
    await once(new Worker(import.meta.filename).on('message', report), 'online');
  },
};

// Sentry's addon is the parts of a detector. This is the watchdog that its README describes.
if (!isMainThread) {
  const { captureStackTrace, getThreadsLastSeen } = require(SENTRY);
  let reported = false;
  setInterval(() => {
    const duration = getThreadsLastSeen()[0];
    if (duration >= THRESHOLD && !reported) {
      const frames: { function: string; filename: string }[] = captureStackTrace()[0]?.frames ?? [];
      const named = firstApplicationFrame(frames.map((frame) => `${frame.function} ${frame.filename}`));
      parentPort?.postMessage({ duration, named, exact: true });
    }
    reported = duration >= THRESHOLD;
  }, HEARTBEAT);
}
