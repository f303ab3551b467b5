// Loaded into every Node process and worker thread under `loopscope run` and `loopscope explain`.
import process from 'node:process';
import { EXPLAIN_VARIABLE, type TraceSettings } from '../explain/protocol.js';
import { RUN_VARIABLE } from '../model/recording.js';
import { distFile } from '../paths.js';
import { setChildEnv } from './child-env.js';
import { runsApplication } from './launchers.js';
import { record } from './record.js';
import { startAgent } from './start.js';

const { [RUN_VARIABLE]: runSettings, [EXPLAIN_VARIABLE]: explainSettings } = process.env;

const wordFailure = (reason: string): string =>
  `loopscope: process ${process.pid} is not measured: ${reason}`;

function startRecording(): void {
  if (runsApplication()) record(JSON.parse(runSettings as string), true);
}

function startTracing(): void {
  const settings: TraceSettings = JSON.parse(explainSettings as string);
  // Workers and child processes are left alone.
  setChildEnv(EXPLAIN_VARIABLE, undefined);
  setChildEnv('NODE_OPTIONS', settings.nodeOptions);
  // A bundle of its own, which the other modes do not pay for.
  (require(distFile('explain/trace.js')) as typeof import('../explain/trace.js')).trace(settings);
}

if (runSettings) startAgent('run', startRecording, wordFailure);
if (explainSettings) startAgent('explain', startTracing, wordFailure);
