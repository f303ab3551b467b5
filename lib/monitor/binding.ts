/** Offsets into the shared memory, and its special values. native/layout.h defines them. */
export type Layout = Readonly<
  Record<
    | (
        | 'length'
        | 'startedAt'
        | 'stoppedAt'
        | 'phase'
        | 'phaseStart'
        | 'stretchStart'
        | 'iterations'
        | 'waitTime'
      )
    | ('events' | 'eventsWaiting' | 'rowsWritten' | 'rowsRead')
    | ('timerKind' | 'timerDelay' | 'timerDue' | 'clockReading')
    | ('samplesTaken' | 'hasSampledStore')
    | ('mapsForgotten' | 'gcIsMeasured' | 'poolSize' | 'poolWaitingSince' | 'poolWork')
    | (
        | 'lostRecords'
        | 'lostStalls'
        | 'lastSeen'
        | 'runQueueTime'
        | 'flushes'
        | 'isCollected'
        | 'fileCounters'
        | 'fileRing'
      )
    | ('previousPoll' | 'latestPoll' | 'wokeAt' | 'hasServer' | 'longGaps' | 'gaps' | 'gapsKept')
    | ('usage' | 'containerMemory')
    | ('stallsTaken' | 'exitCode' | 'sigtermAt')
    | ('waitTable' | 'resources')
    | ('busy' | 'phases' | 'timersLate' | 'timersEarly' | 'gc' | 'poolDelay' | 'poolDnsDelay')
    | ('histogramLength' | 'sum' | 'min' | 'max' | 'counts')
    | ('rowLength' | 'rowKind' | 'rowIteration' | 'rowStart' | 'rowDuration' | 'rowDetail')
    | ('timeout' | 'interval'),
    number
  >
>;

/** Something of the addon's, which lives for as long as this does. */
export type Handle<Name extends string> = { readonly handleOf: Name };

export interface NativeStall {
  /** The JSON of a RawStall. */
  facts: string;
  handle: Handle<'stall'>;
}

export interface WatchdogSettings {
  threshold: number;
  threadId: number;
  /** Milliseconds of CPU time between samples. */
  sampleEvery: number;
  allBusyTime: boolean;
  tracksContexts: boolean;
  hangs: { after: number; log: Handle<'log'> }[];
}

export interface NativeSettings {
  stallThreshold: number;
  deliverRows: boolean;
  /** Its number of rows is a power of two. */
  ring: Float64Array | null;
  phaseRows: boolean;
  timerRows: boolean;
  /** False leaves stacks to interrupts. */
  readsMemory: boolean;
  watchdog: WatchdogSettings | null;
}

export interface NativeStreamSettings {
  threshold: number;
  /** A stretch that lasts gets a `hang` record at this age, then at twice that and so on. */
  hangAfter: number;
  /** The longest time between two such records. */
  hangEvery: number;
  /** Whether there are `profile` records. */
  profile: boolean;
}

/** For the first thread of a process. native/recording/supervisor.h explains the fields. */
export interface SupervisorSettings {
  log: Handle<'log'> | undefined;
  rootFile: string;
  flushesAtTermination: boolean;
  command: string[];
  environment: string[];
  code: Handle<'file'>[];
}

/** For a thread under `register`. */
export interface GroupSettings {
  stateFile: string;
  folders: string[];
  alwaysCollects: boolean;
  supervisor: SupervisorSettings | undefined;
  /** native/recording/recorder.h explains the fields. */
  history: { folder: string; isKept: boolean; afterBusy: number; mayHavePredecessor: boolean } | undefined;
}

/** All but `setOrigin`, `now` and `start` may be called only after `start`. */
export interface NativeProbe {
  setOrigin(hrtimeMs: number): void;
  now(): number;
  /** `deliver` is called before poll when there are events, stalls or contexts to take. */
  start(cells: Float64Array, phase: number, deliver: () => void): void;
  stop(): void;
  configure(settings: NativeSettings): void;
  /** Brings the counters up to date and returns the time. */
  sync(): number;

  endStretch(nextPhase: number, mayStall: boolean): void;
  /** Has `take` called once, before a poll. native/census.h explains the rest. */
  planCensus(take: () => void, at: number, wakes: 0 | 1): void;
  /** The exit listeners have run. It writes out what the stream still has. */
  noteExit(): void;
  park(): void;
  unpark(): void;
  beginExpected(): void;
  endExpected(): void;

  /** When the data just read from this socket reached the kernel. This and the next are NaN if it does not tell. */
  arrivalOn(fd: number): number;
  /** native/platform/sockets.h explains these. */
  timeSinceData(fd: number): number;
  stampPackets(): void;
  hasUnreadData(fd: number): boolean;
  queuedConnections(listener: number): number;
  acceptQueueLimit(listener: number): number;

  /** Taking a stall lets it into the stream, so its samples must have their labels by then. */
  takeStall(): NativeStall | undefined;
  describeStretch(now: number): NativeStall;
  /** The JSON of its RawSamples. With `mapsForgotten` below zero it has no long source map. */
  samplesOf(stall: Handle<'stall'>, mapsForgotten: number): string;

  /** Call it with a store. True if samples will note their stores by themselves. */
  findContextField(): boolean;
  /** Lets the watchdog name the work that the thread is stuck in: see native/sampler/stuck_work.h. */
  setCell(cell: object, paths: string): void;
  /** Each sample's serial number and its stores, in turn. */
  takeContexts(): (number | Map<unknown, unknown> | undefined)[];
  label(firstSerial: number, lastSerial: number, json: string): void;

  /**
   * It needs a watchdog, and returns the obstacle if it fails. `onCutOff` is called before poll once no
   * collector can find the file.
   */
  openStream(
    file: Handle<'thread'>,
    settings: NativeStreamSettings,
    group: GroupSettings | undefined,
    onCutOff: () => void,
  ): string;
  writeRecord(json: string, isStall: boolean): void;
  /** Has a collector come for the records so far. */
  callCollector(): void;
  isReachable(): boolean;
  closeStream(): void;

  /** Writes the time to `clockReading`. With a `timerKind`, it records the timer of `timerDelay` and `timerDue`. */
  noteTimer(): void;
}

export interface Binding {
  /** False once the thread is being terminated. If that began before the addon was loaded, it has no functions. */
  isRunning?(): boolean;
  createProbe(): NativeProbe;

  /** Undefined if it cannot be opened, or is too short. */
  openThreadFile(path: string, ringRows: number): Handle<'thread'> | undefined;
  memoryOf(file: Handle<'thread'>): ArrayBuffer;
  /** Locks it, which shows that its thread is alive. */
  claim(file: Handle<'thread'>): boolean;
  rename(file: Handle<'thread'>, path: string): boolean;
  isAlive(file: Handle<'thread'>): boolean;
  /** Whole lines of JSON. No later call gets them again. */
  takeRecords(file: Handle<'thread'>): string;
  /** The same, but they stay for a collector. */
  peekRecords(file: Handle<'thread'>): string;
  /** native/recording/thread_file.h explains it. */
  followRecords(file: Handle<'thread'>): string;
  /** For the thread's process to log. False if too many are waiting. */
  sendLine(file: Handle<'thread'>, line: string): boolean;
  /** Takes back a line that a process did not live to log. Empty if there is none. */
  takeLine(file: Handle<'thread'>): string;

  openFile(path: string): Handle<'file'> | undefined;
  /** Creates it if need be. Undefined if another has the lock. */
  lockFile(path: string): Handle<'file'> | undefined;
  mapFile(path: string, bytes: number): ArrayBuffer | null;
  close(file: Handle<'thread' | 'file'>): void;
  isLocked(path: string): boolean;
  /** Removes a file, also one that is mapped. It never throws. */
  remove(path: string): void;
  /** Removes a folder with its entries, unless one of them is locked. */
  removeIfUnused(folder: string): void;

  /** Undefined if the descriptor is not open. Lines go only to the file that it stands for now. */
  openLog(fd: number): Handle<'log'> | undefined;
  /** It never blocks. False if the line was dropped, because too many are waiting. */
  writeLog(log: Handle<'log'>, line: string): boolean;
  /** Waits at most `ms` for the lines so far. */
  flushLog(log: Handle<'log'>, ms: number): void;

  /** Of what keeps this loop alive: the paths of its watchers, oldest first, and two counts. */
  loopContents(): [watched: string[], polled: string[], asyncHandles: number, requests: number];
  /** Equal for all closures of one piece of source text. 0 for a built-in, and without V8's functions. */
  codeIdOf(callback: unknown): number;
  /** For a function that has an id. */
  describeCode(callback: unknown): [name: string, script: unknown, line: number, column: number];

  /** A text that all threads of the process can read. Empty until it is set. */
  setMainThreadNote(text: string): void;
  mainThreadNote(): string;

  /** Only a main thread has. */
  hasDefaultLoop: boolean;
  layout: Layout;
  missingSymbol?: string;
}
