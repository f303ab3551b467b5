// What `register` does once in a process: it reads the settings, opens the log and starts the collector.
import process from 'node:process';
import type { Endpoint, ProcessIdentity } from '../collector/cluster/protocol.js';
import type { CollectorData, Settings } from '../collector/register/protocol.js';
import { warningLine } from '../exporters/log-line.js';
import { reasonOf } from '../model/errors.js';
import { tryBinding } from '../monitor/addon.js';
import { currentThreadId } from '../monitor/thread-id.js';
import { type Inherited, passOn, readInherited } from './child-env.js';
import { startCollector } from './collector-thread.js';
import { applicationEnv, openPm2Log, pm2Instance } from './pm2.js';
import { readSettings } from './settings.js';
import { printAtStartUp, STDERR } from './start.js';

const FLUSH_TIMEOUT_MS = 100;

export interface ProcessSetup {
  settings: Settings;
  /** Null if it could not be started. */
  collector: CollectorData | null;
}

function identify(env: NodeJS.ProcessEnv, isDescendant: boolean): ProcessIdentity {
  const { pid } = process;
  // Loading node:cluster fixes its scheduling policy, so it is left alone where there can be no worker.
  const id: number | undefined = process.send && require('node:cluster').worker?.id;
  if (id !== undefined) return { role: 'worker', id: isDescendant ? id : (pm2Instance(env) ?? id), pid };
  return { role: isDescendant ? 'child' : 'main', id: 1, pid };
}

function endpointFor(
  { host, port }: Settings,
  env: NodeJS.ProcessEnv,
  inherited: Inherited,
): Endpoint | null {
  if (port === null) return null;
  const address = `${host}-${port}`;
  const uid = process.getuid?.();
  const ancestor = inherited.endpoint?.address === address ? inherited.endpoint : undefined;
  // A port that the system picks says nothing about who belongs together.
  const cluster = ancestor?.cluster ?? (port === 0 ? Math.random().toString(36).slice(2) : address);
  inherited.endpoint = { address, cluster, uid };
  return {
    host,
    port,
    cluster,
    identity: identify(env, ancestor !== undefined),
    mayServe: port !== 0 || !ancestor,
    warns: port === 0 || !ancestor || ancestor.uid !== uid,
  };
}

/** Null where nothing can be measured. `onCollectorLost` is called if the collector fails later. */
export function setUpProcess(onCollectorLost: () => void): ProcessSetup | null {
  const env = applicationEnv();
  const inherited = readInherited();
  const addon = tryBinding();
  // `warn` holds the log, and the collector's error listener holds `warn`.
  const log = addon instanceof Error ? undefined : addon.openLog(openPm2Log(env) ?? STDERR);
  const warn = (problem: string): void => {
    if (inherited.warnings.includes(problem)) return;
    inherited.warnings.push(problem);
    if (addon instanceof Error) printAtStartUp(warningLine(problem));
    else if (log && addon.writeLog(log, `${warningLine(problem)}\n`)) addon.flushLog(log, FLUSH_TIMEOUT_MS);
  };
  const warnNoCollector = (error: unknown): void =>
    warn(`Stalls are not logged and /metrics is not served: the collector thread failed. ${reasonOf(error)}`);

  try {
    if (addon instanceof Error) {
      warn(`The event loop is not measured. ${addon.message}`);
      return null;
    }
    const settings = readSettings(env, warn);
    const collector: CollectorData = {
      settings,
      endpoint: endpointFor(settings, env, inherited),
      queue: currentThreadId(),
      logId: log ? addon.idOfLog(log) : 0,
      state: new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT)),
    };
    if (!collector.endpoint && settings.logLimit === 0) return { settings, collector: null };
    try {
      startCollector(collector, (error) => {
        warnNoCollector(error);
        onCollectorLost();
      });
      return { settings, collector };
    } catch (error) {
      warnNoCollector(error);
      return { settings, collector: null };
    }
  } finally {
    passOn(inherited);
  }
}
