// The collector of an application under `register`: its log lines, and its endpoint if it has a port.
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { isPrivate } from '../agent/register/folders.js';
import { type Log, logLine, warningLine } from '../exporters/log-line.js';
import { lastWordsLine } from '../exporters/log-line-last-words.js';
import { reasonOf } from '../model/errors.js';
import type { CollectorOptions, RegisteredStart } from '../model/register.js';
import { Collector, type ThreadConsumer } from './collector.js';
import { Metrics } from './endpoint/metrics.js';
import { RecentProfile } from './endpoint/recent-profile.js';
import { type Answer, reportPage } from './endpoint/report-page.js';
import { createEndpoint } from './endpoint/server.js';
import { takeLastWords } from './history/last-words.js';
import { HistoryWriter } from './history/writer.js';
import { type Ledger, readLedger, saveLedger } from './ledger.js';
import { SHORTEST_HOLD_MS } from './log/held-stalls.js';
import { RegisteredThread } from './registered-thread.js';
import type { ThreadReader } from './thread-reader.js';

const LISTEN_AGAIN_AFTER_MS = 1000;
const WRITE_TIMEOUT_MS = 1000;

export class Service {
  readonly #options: CollectorOptions;
  readonly #ownLog: Log;
  readonly #ledger: Ledger;
  readonly #collector: Collector<RegisteredStart>;
  readonly #threads = new Set<RegisteredThread>();
  readonly #endpoint: { metrics: Metrics; profile: RecentProfile; server: Server } | undefined;
  readonly #history: HistoryWriter | undefined;
  /** The count of each thread's `flushes` that has been acted on. */
  readonly #flushed = new WeakMap<ThreadReader, number>();
  /** The thread files of the processes that are about to end. */
  readonly #flushing = new Set<string>();
  /** One start after another, so that no two tell of the same ending. */
  #lastWords = Promise.resolve();
  #isSaved = true;
  #pollAgain: NodeJS.Timeout | undefined;

  /** `ownLog` writes to the leader's log, for when no process is left to. */
  constructor(options: CollectorOptions, ownLog: Log) {
    this.#options = options;
    this.#ownLog = ownLog;
    this.#ledger = readLedger(dirname(options.stateFile));
    if (this.#ledger.warnings.leader !== options.leader)
      this.#ledger.warnings = { leader: options.leader, problems: [] };
    this.#history =
      options.history &&
      new HistoryWriter(options.history, this.#ledger.history, (problem) => {
        // Nobody has asked for the default one, and many containers have no folder for it.
        if (options.history?.isKept) this.warn('The history has a gap', problem);
      });
    this.#ledger.history = undefined;
    this.#collector = new Collector<RegisteredStart>({
      folders: () => options.folders.filter(isPrivate),
      thread: (reader) => this.#follow(reader),
      missing: ({ pid, reason }) => this.warn('A process is left out', `${pid} is not measured: ${reason}`),
    });
    if (options.settings.port === null) return;
    const [metrics, profile] = [new Metrics(this.#ledger), new RecentProfile(() => performance.now())];
    const { history } = options;
    const pages = {
      metrics: () => this.#scrape(metrics),
      profile,
      catchUp: () => this.poll(),
      report: history && ((query: URLSearchParams) => this.#report(history.folder, query)),
    };
    this.#endpoint = { metrics, profile, server: createEndpoint(pages, options.settings.profile) };
    this.#listen(this.#endpoint.server, options.settings.port);
  }

  get hasLeader(): boolean {
    const leader = this.#collector.readerOf(this.#options.leader);
    return leader !== undefined && leader.end === undefined;
  }

  /** If so, that has been logged. */
  get cannotReadLeader(): boolean {
    return this.#collector.isMissing(this.#options.leader);
  }

  /** Whether it could end now, and the next collector would log just the same. */
  get isIdle(): boolean {
    return (
      !this.#endpoint && !this.#history?.isBusy && ![...this.#threads].some((thread) => thread.remembersLines)
    );
  }

  get holdsCounts(): boolean {
    return [...this.#threads].some(({ holdsLines }) => holdsLines);
  }

  poll(): void {
    for (const { reader } of this.#threads) this.#noteFlush(reader);
    this.#collector.poll();
    for (const thread of this.#threads) {
      if (thread.reader.start.logs.some((file) => this.#flushing.has(file))) thread.flush();
      else thread.logHeldStalls();
    }
    this.#flushing.clear();
    clearTimeout(this.#pollAgain);
    if ([...this.#threads].some(({ holdsStalls }) => holdsStalls))
      this.#pollAgain = setTimeout(() => this.poll(), SHORTEST_HOLD_MS / 2);
  }

  save(): void {
    if (!this.#isSaved) saveLedger(dirname(this.#options.stateFile), this.#ledger);
    this.#isSaved = true;
  }

  /** After a poll. It does not wait for the disk. */
  addToHistory(): void {
    void this.#history?.write();
  }

  /** Before `stop`. It takes as long as the disk does. */
  async closeHistory(): Promise<void> {
    await Promise.all([this.#history?.close(), this.#lastWords]);
  }

  /** The threads that live on are left to the next collector. */
  stop(): void {
    this.#endpoint?.server.close();
    for (const thread of this.#threads) thread.flush();
    this.#ledger.history = this.#history?.handover();
    this.#isSaved &&= !this.#history;
    this.save();
  }

  /** Once for each problem, however often the collector is started again. */
  warn(problem: string, detail: string): void {
    const { problems } = this.#ledger.warnings;
    if (problems.includes(problem)) return;
    problems.push(problem);
    this.#isSaved = false;
    this.#logFor([this.#options.leader])(warningLine(`${problem}: ${detail}`, this.#options.leaderPid));
  }

  /** Before its records are read, so that those from before the flush are among them. */
  #noteFlush(reader: ThreadReader): void {
    const flushes = reader.cell('flushes');
    if (flushes > (this.#flushed.get(reader) ?? 0)) this.#flushing.add(reader.path);
    this.#flushed.set(reader, flushes);
  }

  #logFor(files: readonly string[]): Log {
    return (line) => {
      const writer = files.map((file) => this.#collector.readerOf(file)).find((reader) => reader?.isAlive);
      return writer ? writer.sendLine(line) : this.#ownLog(line);
    };
  }

  #follow(reader: ThreadReader<RegisteredStart>): ThreadConsumer {
    const log = this.#logFor(reader.start.logs);
    const served = this.#endpoint && { ...this.#endpoint, series: this.#endpoint.metrics.add(reader) };
    const thread = new RegisteredThread(reader, log, served);
    const history = this.#history?.follow(reader);
    this.#threads.add(thread);
    this.#tellLastWords(reader, log);
    this.#noteFlush(reader);
    this.#isSaved &&= !served;
    const checkLosses = (): void => {
      if (reader.cell('lostRecords') === 0) return;
      const detail = `process ${reader.start.pid} had no room for them in ${dirname(reader.path)}`;
      this.warn('Stalls or samples were lost', detail);
    };
    return {
      add: (record) => {
        this.#isSaved &&= !(served && record.type === 'stall');
        try {
          thread.add(record);
          history?.add(record);
        } catch (error) {
          this.warn('A record could not be read, and is left out', reasonOf(error));
        }
      },
      poll: checkLosses,
      end: () => {
        this.#threads.delete(thread);
        this.#isSaved &&= !served;
        served?.metrics.remove(reader);
        history?.end();
        setImmediate(() => this.addToHistory());
        for (const line of reader.unsentLines()) log(line);
        thread.flush();
        checkLosses();
      },
    };
  }

  #tellLastWords(reader: ThreadReader<RegisteredStart>, log: Log): void {
    const { start, memory } = reader;
    const folder = this.#options.history?.folder;
    if (!folder || !start.mayHavePredecessor) return;
    const startedAt = reader.wallOrigin() + memory.startedAt;
    this.#lastWords = this.#lastWords
      .then(async () => {
        await this.#history?.flush();
        for (const words of await takeLastWords(folder, { script: start.script, startedAt }))
          log(lastWordsLine(words, start.pid, folder));
      })
      // A history that cannot be written or read has its own warning.
      .catch(() => {});
  }

  /** What a scraper has seen is saved first, so that no later collector shows it less. */
  #scrape(metrics: Metrics): string {
    this.poll();
    const text = metrics.scrape(this.#collector.missingProcesses);
    this.#isSaved = false;
    this.save();
    return text;
  }

  async #report(folder: string, query: URLSearchParams): Promise<Answer> {
    this.poll();
    await Promise.race([this.#history?.write(), sleep(WRITE_TIMEOUT_MS)]);
    return reportPage(folder, query);
  }

  #listen(server: Server, wanted: number): void {
    const { leader, leaderPid, settings } = this.#options;
    const { host } = settings;
    const listen = (): void => void server.listen({ host, port: this.#ledger.port ?? wanted });
    server.on('error', (error) => {
      // A connection that cannot be accepted is no reason to stop.
      if (server.listening) return;
      this.warn('/metrics is not served on LOOPSCOPE_PORT', reasonOf(error));
      setTimeout(listen, LISTEN_AGAIN_AFTER_MS);
    });
    server.once('listening', () => {
      if (wanted !== 0 || this.#ledger.port !== undefined) return;
      const { port } = server.address() as AddressInfo;
      this.#ledger.port = port;
      this.#isSaved = false;
      const fields = { pid: leaderPid, host, port };
      this.#logFor([leader])(logLine('info', 'listening', `serving /metrics on port ${port}`, fields));
    });
    listen();
  }
}
