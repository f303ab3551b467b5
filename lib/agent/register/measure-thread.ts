// What `register` does in each thread. All analysis is left to the collector.
import { dirname } from 'node:path';
import process from 'node:process';
import { hasStallSubscribers, watchStalls } from '../../exporters/stall-channel.js';
import { reasonOf } from '../../model/errors.js';
import type { RegisteredStart, Settings } from '../../model/register.js';
import { binding, tryBinding } from '../../monitor/addon.js';
import type { GroupSettings } from '../../monitor/binding.js';
import type { ContextSource } from '../../monitor/contexts.js';
import { Monitor } from '../../monitor/monitor.js';
import { Probe, requests } from '../../monitor/probe.js';
import type { RequestSource } from '../../monitor/requests/requests.js';
import { currentThreadId } from '../../monitor/thread-id.js';
import { whyNoTimers } from '../../monitor/timers.js';
import { waits } from '../../monitor/wait-of.js';
import { takeCensuses } from '../census.js';
import { recordHeldUp } from '../held-up.js';
import { quietly } from '../start.js';
import { openStream, type Stream, type StreamOptions } from '../stream.js';
import { createThreadFile, markMissing, type ThreadFile } from '../thread-file.js';
import { workerName } from '../worker-name.js';
import { awaitRequests } from './awaited-requests.js';
import { collectorCommand } from './collector-command.js';
import {
  foldersOf,
  hasRemains,
  historyOf,
  makePrivate,
  stateFileIn,
  sweepGroups,
  sweepThreads,
  workingDirectory,
} from './folders.js';
import { type FirstThread, type ProcessSetup, setUpProcess } from './process-setup.js';

const LONGEST_NAME = 200;
const LONGEST_PATH = 250;
/** The busy time that is worth a collector. It costs about 0.1 s to start one. */
const HISTORY_AFTER_BUSY_MS = { kept: 100, temporary: 30_000 };
/** A process that is killed in a stall of this length leaves its stack. */
const FIRST_HANG_RECORD_MS = 250;
const USUAL_HANG_MS = 2000;

interface Thread {
  setup: ProcessSetup;
  /** Undefined in the workers of a process that has been set up. */
  first: FirstThread | undefined;
  context: RequestSource | undefined;
  /** When its earlier recording began. */
  continues?: number;
}

/** Whether anybody can read more than the log: a profile, and the counts of requests. */
const keepsDetail = ({ port, directory }: Settings): boolean => port !== null || Boolean(directory);

function groupSettings({ setup, first }: Thread, folders: string[], file: ThreadFile): GroupSettings {
  const { settings } = setup;
  const stateFile = stateFileIn(folders, file.path);
  const history = historyOf(setup.group, settings);
  const supervisor = first && {
    ...collectorCommand({ folders, stateFile, leader: file.path, leaderPid: process.pid, settings, history }),
    log: first.log,
    rootFile: first.rootFile,
    flushesAtTermination: binding().hasDefaultLoop,
  };
  const afterBusy = HISTORY_AFTER_BUSY_MS[history?.isKept ? 'kept' : 'temporary'];
  const alwaysCollects = settings.port !== null;
  // A program ends its own children in many ways, and none is the successor of another.
  const tellsLastWords = first !== undefined && setup.identity.role !== 'child' && settings.logLimit > 0;
  const mayHavePredecessor =
    tellsLastWords && history !== undefined && hasRemains(dirname(file.path), history.folder);
  return {
    stateFile,
    folders,
    alwaysCollects,
    supervisor,
    history: history && { ...history, afterBusy, mayHavePredecessor },
  };
}

/** The ages of the records double, and one of them must be `hangAfter`, for the log. */
function hangRecords({
  hangAfter,
  logLimit,
  stallThreshold,
  directory,
}: Settings): StreamOptions<unknown>['hang'] {
  if (directory === false && (hangAfter === null || logLimit === 0)) return null;
  // A record at less than four times the threshold would make the watchdog look more often.
  const least = Math.max(FIRST_HANG_RECORD_MS, 4 * stallThreshold);
  const logged = hangAfter ?? Math.max(least, USUAL_HANG_MS);
  let after = logged;
  while (directory !== false && after / 2 >= least) after /= 2;
  return { after, every: 2 * logged };
}

/** Records into a new file, and into yet another if no collector can find that one any more. */
function recordInto(file: ThreadFile, folders: string[], thread: Thread): Stream {
  const { setup, first, context, continues } = thread;
  const { directory, ...shared } = setup.settings;
  const { stallThreshold, logLimit, profile } = shared;
  const settings = { ...shared, timers: shared.timers && whyNoTimers() === undefined };
  const hasProfile = keepsDetail(setup.settings) && profile !== 'off';
  const isMainThread = currentThreadId() === 0;
  const group = groupSettings(thread, folders, file);
  first?.setFile(file.path);
  const { identity, logs } = setup;
  const about: Partial<RegisteredStart> = {
    name: workerName().slice(0, LONGEST_NAME),
    script: isMainThread ? (process.argv[1] ?? '').slice(-LONGEST_PATH) : '',
    directory: workingDirectory().slice(0, LONGEST_PATH),
    settings,
    history: group.history?.folder,
    hasProfile,
    mayHavePredecessor: group.history?.mayHavePredecessor ?? false,
    continues,
    identity,
    logs,
  };

  // A logout can empty /dev/shm, and process.setuid() locks a process out of its own folder.
  function moveIfCutOff(): void {
    if (stream.isReachable()) return;
    const { startedAt } = stream.probe.memory;
    stream.monitor.stop();
    const unread = binding().takeRecords(file.handle).split('\n').slice(0, -1);
    file.close();
    const next = start({ ...thread, continues: startedAt });
    for (const line of unread) if (line.startsWith('{"type":"stall"')) next?.carryOver(line);
  }

  const stream = openStream({
    file,
    group,
    about,
    context,
    stallThreshold,
    timers: settings.timers,
    profile: false,
    allBusyTime: hasProfile,
    hang: hangRecords(setup.settings),
    isPreloaded: true,
    wantsStall: hasStallSubscribers,
    onCheck: () => quietly(moveIfCutOff),
    onExit: () =>
      quietly(() => {
        if (isMainThread) file.cells[binding().layout.exitCode] = +(process.exitCode ?? 0);
        moveIfCutOff();
      }),
  });
  watchStalls(stream.monitor, () => {});
  takeCensuses(stream, group.history !== undefined);
  if (context && logLimit > 0) recordHeldUp(context, stallThreshold, stream.write);
  if (context && keepsDetail(setup.settings)) {
    const { WaitTable, countRequestWaits, countConnectionWaits } = waits();
    const table = new WaitTable(file.cells.subarray(binding().layout.waitTable));
    countRequestWaits(context, table);
    countConnectionWaits(context, table);
  }
  quietly(() => sweepThreads(dirname(file.path)));
  if (first?.rootFile === '') quietly(() => sweepGroups(dirname(dirname(file.path))));
  return stream;
}

/** Without a recording, stalls still go to the diagnostics channel. */
function publishOnly({ stallThreshold, timers }: Settings, context: RequestSource | undefined): void {
  const settings = { stallThreshold, timers, profile: false, context: context as ContextSource | undefined };
  watchStalls(new Monitor(Probe.shared(), settings), () => {});
}

function start(thread: Thread): Stream | undefined {
  const { setup, first, context } = thread;
  const folders = foldersOf(setup.group);
  try {
    // The addon could start a process all the same.
    if (Reflect.get(process, 'permission')?.has('child') === false)
      throw new Error('the collector is a process, which needs --allow-child-process');
    if (setup.settings.port !== null || setup.settings.logLimit > 0 || setup.settings.directory)
      return recordInto(createThreadFile(folders, 0, makePrivate), folders, thread);
  } catch (error) {
    if (setup.settings.port !== null) markMissing(folders, error, makePrivate);
    first?.warn(`Stalls are not logged and /metrics leaves this process out: ${reasonOf(error)}`);
  } finally {
    if (first && binding().hasDefaultLoop) binding().setMainThreadNote(JSON.stringify(setup));
  }
  publishOnly(setup.settings, context);
  return undefined;
}

export function measureThread(): void {
  // The main thread sets the process up. Its workers get the result, whatever `env` they are given.
  const addon = tryBinding();
  const fromMain = addon instanceof Error ? '' : addon.mainThreadNote();
  const first = fromMain ? undefined : setUpProcess();
  const setup: ProcessSetup | undefined = fromMain ? JSON.parse(fromMain) : first?.setup;
  if (!setup || (fromMain && !setup.settings.threads)) return;
  const { context } = setup.settings;
  const follow = keepsDetail(setup.settings) ? requests().requestContext : awaitRequests;
  start({ setup, first, context: context ? follow(context) : undefined });
}
