// What `register` does once in a process: it reads the settings, and finds its place in the application.
import { fstatSync } from 'node:fs';
import process from 'node:process';
import { warningLine } from '../../exporters/log-line.js';
import type { ProcessIdentity, Settings } from '../../model/register.js';
import { tryBinding } from '../../monitor/addon.js';
import type { Handle } from '../../monitor/binding.js';
import { type Inherited, passOn, readInherited, setChildEnv } from '../child-env.js';
import { printAtStartUp, STDERR } from '../start.js';
import { groupFor, uniqueKey } from './folders.js';
import { applicationEnv, openPm2Log, pm2Instance } from './pm2.js';
import { readSettings } from './settings.js';

/** What the threads of a process share. */
export interface ProcessSetup {
  settings: Settings;
  group: string;
  identity: ProcessIdentity;
  /** Thread files, in the order in which they are asked to write its log lines. */
  logs: string[];
}

/** What only the first thread of a process has. */
export interface FirstThread {
  setup: ProcessSetup;
  log: Handle<'log'> | undefined;
  /** The thread file of the application's first process. Empty if this is that process. */
  rootFile: string;
  /** Says something once for the whole application. */
  warn(problem: string): void;
  /** The thread has this file now. */
  setFile(file: string): void;
}

function identify(env: NodeJS.ProcessEnv, isDescendant: boolean): ProcessIdentity {
  const key = uniqueKey();
  // Loading node:cluster fixes its scheduling policy, so it is left alone where there can be no worker.
  const id: number | undefined = process.send && require('node:cluster').worker?.id;
  if (id === undefined) return { key, role: isDescendant ? 'child' : 'main', id: 1 };
  const instance = isDescendant ? undefined : pm2Instance(env);
  return { key: instance ? `pm2 ${env.pm_id}` : key, role: 'worker', id: instance ?? id };
}

/** Tells one file, pipe or socket from another. */
function inodeOf(fd: number): string {
  try {
    const { dev, ino } = fstatSync(fd, { bigint: true });
    return `${dev}:${ino}`;
  } catch {
    return '';
  }
}

/** Undefined where nothing can be measured. */
export function setUpProcess(): FirstThread | undefined {
  const env = applicationEnv();
  const inherited = readInherited();
  const logFd = openPm2Log(env) ?? STDERR;
  const own = { pid: process.pid, uid: process.geteuid?.(), log: inodeOf(logFd) };
  // After process.execve, a process finds what it left for its children.
  let root: Inherited['root'] = inherited.root?.pid === own.pid ? undefined : inherited.root;
  const sharesLog = !root || root.log === own.log;
  const warn = (problem: string): void => {
    if (inherited.warnings.includes(problem)) return;
    inherited.warnings.push(problem);
    if (sharesLog) printAtStartUp(warningLine(problem), logFd);
    passOn(inherited);
  };

  const addon = tryBinding();
  if (addon instanceof Error) {
    warn(`The event loop is not measured. ${addon.message}`);
    return undefined;
  }
  const settings = readSettings(env, warn);
  // A child may start in another folder.
  if (settings.directory) setChildEnv('LOOPSCOPE_DIR', settings.directory);
  const address = `${settings.host}:${settings.port} ${settings.directory}`;
  if (root?.address !== address || root.uid !== own.uid) root = undefined;
  const group = root?.group ?? groupFor(settings.host, settings.port);
  const setup: ProcessSetup = { settings, group, identity: identify(env, root !== undefined), logs: [] };
  return {
    setup,
    log: addon.openLog(logFd),
    rootFile: root?.file ?? '',
    warn,
    setFile(file) {
      // A child's own stderr, unless it is the application's too, may be data that its parent reads.
      if (root) setup.logs = sharesLog ? [file, root.file] : [root.file, file];
      else setup.logs = [file];
      inherited.root = root ?? { ...own, address, group, file };
      passOn(inherited);
    },
  };
}
