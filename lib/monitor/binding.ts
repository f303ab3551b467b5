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
    | ('samplesTaken' | 'mapsForgotten' | 'gcIsMeasured' | 'poolSize' | 'poolWaitingSince' | 'poolWork')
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
  /** The exit listeners have run. It writes out what the stream still has. */
  noteExit(): void;
  park(): void;
  unpark(): void;
  beginExpected(): void;
  endExpected(): void;

  /** Taking a stall lets it into the stream, so its samples must have their labels by then. */
  takeStall(): NativeStall | undefined;
  describeStretch(now: number): NativeStall;
  /** The JSON of its RawSamples. */
  samplesOf(stall: Handle<'stall'>): string;

  /** Call it with a store. True if samples will note their stores by themselves. */
  findContextField(): boolean;
  /** Each sample's serial number and its stores, in turn. */
  takeContexts(): (number | Map<unknown, unknown> | undefined)[];
  label(firstSerial: number, lastSerial: number, json: string): void;

  /** To a new file with this path, or to the queue. It needs a watchdog. */
  openStream(target: string | Handle<'counters'>, settings: NativeStreamSettings, queue?: number): void;
  writeRecord(json: string): void;
  flushStream(): void;
  closeStream(): void;

  /** Writes the time to `clockReading`. With a `timerKind`, it records the timer of `timerDelay` and `timerDue`. */
  noteTimer(): void;
}

export interface QueuedRecord {
  /** The same for all records of a thread. */
  stream: number;
  record: string;
  /** With its first record: the thread's live counters. */
  counters: ArrayBuffer | null;
}

export interface Binding {
  createProbe(): NativeProbe;
  mapFile(fd: number, bytes: number, writable: boolean): ArrayBuffer | null;
  /** Counters that the collector's thread can read too. */
  shareCounters(): { buffer: ArrayBuffer; handle: Handle<'counters'> };

  /** Undefined if the descriptor is not open. Lines go only to the file that it stands for now. */
  openLog(fd: number): Handle<'log'> | undefined;
  /** How another thread gets the same log, for as long as this one holds it. */
  idOfLog(log: Handle<'log'>): number;
  logWithId(id: number): Handle<'log'> | undefined;
  /** It never blocks. False if the line was dropped, because too many are waiting. */
  writeLog(log: Handle<'log'>, line: string): boolean;
  /** Waits at most `ms` for the lines so far. */
  flushLog(log: Handle<'log'>, ms: number): void;

  /** For a queue's one collector. It keeps the calling thread alive. */
  listenForRecords(queue: number, onRecords: () => void): void;
  takeRecords(queue: number): QueuedRecord[];
  /** All that has been taken has been dealt with. */
  acknowledgeRecords(queue: number): void;
  /** Waits at most `ms` until all records written so far are acknowledged. */
  awaitCollector(queue: number, ms: number): boolean;

  /** Only a main thread has. */
  hasDefaultLoop: boolean;
  layout: Layout;
  missingSymbol?: string;
}
