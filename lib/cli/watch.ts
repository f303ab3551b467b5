// What `run` and `attach` share: a recording that says in the terminal what happens meanwhile.
import { Recording, type RecordingOptions } from '../collector/run/recording.js';
import { printable } from '../model/format.js';
import { describeProgress, LIVE_HEIGHT } from '../report/live.js';
import { describeHang } from '../report/summary.js';
import { CONCLUDING_FLAGS, type Conclusion } from './conclude.js';
import { showStatus } from './status-area.js';
import { paintFor } from './terminal.js';
import { positiveNumber } from './usage.js';

export const RECORDING_FLAGS = {
  ...CONCLUDING_FLAGS,
  profile: { type: 'boolean' },
  threshold: { type: 'string' },
  help: { type: 'boolean', short: 'h' },
} as const;

export const RECORDING_HELP = `  --out DIR        Also write report.html, trace.json, summary.json and the recording to this folder
  --profile        Sample stacks more often; with --out, write a .cpuprofile per thread
  --threshold MS   A busy stretch this long is a stall (default 50)`;

export const thresholdOf = (flags: { threshold?: string }): number =>
  positiveNumber('--threshold', flags.threshold ?? '50');

export type Subject = Pick<RecordingOptions, 'command' | 'directory' | 'threshold' | 'profiled' | 'source'>;

export function startRecording(subject: Subject, { out }: Conclusion): Recording {
  const paint = paintFor(process.stderr);
  return new Recording({
    ...subject,
    save: out?.recordingSink(),
    onLongHang: (hang) => process.stderr.write(describeHang(hang, subject.directory, paint)),
    onFailure: (pid, message) =>
      process.stderr.write(`loopscope: process ${pid} is not measured: ${printable(message)}\n`),
  });
}

/** Until the result is called. */
export function showLive(recording: Recording, { directory, threshold }: Subject): () => void {
  const settings = { directory, threshold, paint: paintFor(process.stderr) };
  return showStatus(process.stderr, LIVE_HEIGHT, () => describeProgress(recording.progress(), settings));
}
