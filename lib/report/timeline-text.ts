// A timeline, and the orders of repeated runs, for a terminal.

import type { Phase } from '../index.js';
import type { Callback, Orders, Outcome, Step, Timeline, Wait } from '../model/explanation.js';
import { formatCount, formatDuration, formatShare, printable } from '../model/format.js';
import { describeMapFailures, shortPath } from '../model/names.js';
import { sum } from '../model/numbers.js';
import type { Paint, Style } from './paint.js';
import { describeResources } from './summary-census.js';

const OUTPUT_LINES_SHOWN = 40;
/** For the microtasks that one line schedules after one callback. */
const REPEATS = { foldedAbove: 20, shown: 3 };
const WAITING_SHOWN = 5;
const ORDERS_SHOWN = 10;
const SHORTEST_SOURCE = 16;
const INDENT = ' '.repeat(20);

const PHASE_STYLES: Record<Phase, Style> = {
  main: 'bold',
  timers: 'yellow',
  pending: 'red',
  prepare: 'dim',
  poll: 'cyan',
  check: 'magenta',
  close: 'blue',
  exit: 'bold',
};

const RESOURCE_NAMES: [RegExp, string][] = [
  [/^(FSREQ|FILEHANDLE|DIRHANDLE)/, 'file'],
  [/^(FSEVENT|STATWATCHER)/, 'file watcher'],
  [/^TCPSERVER/, 'TCP server'],
  [/^TCPCONNECT/, 'TCP connect'],
  [/^TCP/, 'TCP socket'],
  [/^PIPESERVER/, 'pipe server'],
  [/^PIPECONNECT/, 'pipe connect'],
  [/^PIPE/, 'pipe'],
  [/^HTTPINCOMING/, 'HTTP request'],
  [/^HTTPCLIENT/, 'HTTP response'],
  [/^(GETADDRINFO|GETNAMEINFO|QUERY)/, 'DNS'],
  [/^UDP/, 'UDP'],
  [/^TLS/, 'TLS'],
  [/^PROCESS/, 'child process'],
  [/^MESSAGEPORT/, 'message'],
];

function label({ kind, resource, delay, count, output }: Step): string {
  if (kind === 'io' || kind === 'close') {
    const type = resource ?? '';
    const name = RESOURCE_NAMES.find(([pattern]) => pattern.test(type))?.[1];
    return `${kind === 'io' ? 'I/O' : 'close'} ${name ?? printable(type.replace(/WRAP$|REQUEST$/, '').toLowerCase())}`;
  }
  if (count) return `${kind} ${formatCount(count, 'time')}`;
  if (delay !== undefined) return `${kind} ${delay} ms`;
  return resource ?? (kind === 'other' && output.length > 0 ? 'other output' : kind);
}

function shortSite(site: string): string {
  return printable(shortPath(site.replace(/:\d+$/, '')));
}

const placeOf = ({ site, mapFailure }: Callback) => ({
  file: site?.replace(/:\d+:\d+$/, '') ?? '',
  mapFailure,
});

function nameOf({ kind, site }: Callback): string {
  const noun = kind === 'io' ? 'I/O callback' : kind;
  if (kind === 'script') return 'the main script';
  return site ? `the ${noun} from ${shortSite(site)}` : "Node's own work";
}

function quote(output: string[], paint: Paint): string[] {
  const hidden = output.length - OUTPUT_LINES_SHOWN;
  return [
    ...output
      .slice(0, OUTPUT_LINES_SHOWN)
      .map((line) => paint('green', `> ${printable(line.replaceAll('\t', '  '))}`)),
    ...(hidden > 0 ? [paint('dim', `… ${formatCount(hidden, 'more line')}`)] : []),
  ];
}

function describeLateness({ lateness, blockedBy }: Step, paint: Paint): string[] {
  if (lateness === undefined) return [];
  const timing = `${formatDuration(Math.abs(lateness))} ${lateness < 0 ? 'early' : 'late'}`;
  if (!blockedBy) return [paint('dim', timing)];
  return [
    paint('red', `${timing}: blocked for ${formatDuration(blockedBy.duration)} by ${nameOf(blockedBy)}`),
  ];
}

function details(step: Step, paint: Paint): string[] {
  const alarms = [
    step.count && 'the loop cannot turn until these run out',
    step.error !== undefined && `threw ${printable(step.error)}`,
    step.unfinished && 'still running when the process ended',
  ].filter((alarm) => typeof alarm === 'string');
  return [
    ...describeLateness(step, paint),
    ...quote(step.output, paint),
    ...alarms.map((alarm) => paint('red', alarm)),
  ];
}

function describeOutcome({ code, signal, cut }: Outcome, paint: Paint): string[] {
  if (!cut) return code === 0 ? [] : [paint('red', signal ? `Killed by ${signal}.` : `Exit code ${code}.`)];
  const waiting = [...new Set(cut.waiting?.map(nameOf))];
  const names = [...waiting.slice(0, WAITING_SHOWN), ...(waiting.length > WAITING_SHOWN ? ['…'] : [])];
  return [
    paint(cut.reason === 'starvation' ? 'red' : 'yellow', cut.note),
    ...(names.length > 0 ? [`Still waiting when the script was stopped: ${names.join(', ')}.`] : []),
    ...(cut.resources?.length
      ? ['Alive when the script was stopped:', ...describeResources(cut.resources, shortPath, paint)]
      : []),
  ];
}

function heading({ kind, phase, iteration, ranIn }: Step): string {
  if (ranIn)
    return `main script (Node loaded it asynchronously, so it ran inside ${ranIn} of iteration ${iteration})`;
  if (phase === 'main' || kind === 'script') return 'main script';
  if (phase === 'exit') return 'after the loop';
  return iteration === 0 ? 'before the first iteration' : `iteration ${iteration}`;
}

/** Puts their number in the place of microtasks that a loop repeats. */
function foldRepeats(microtasks: Step[]): (Step | number)[] {
  const bySite = new Map<string | null, Step[]>();
  for (const step of microtasks) {
    if (!step.site || step.count || step.error !== undefined || step.unfinished) continue;
    if (!bySite.get(step.site)?.push(step)) bySite.set(step.site, [step]);
  }
  const repeats = new Set(
    [...bySite.values()].flatMap((steps) =>
      steps.length > REPEATS.foldedAbove ? steps.slice(REPEATS.shown) : [],
    ),
  );
  const folded: (Step | number)[] = [];
  for (const step of microtasks) {
    const last = folded.at(-1);
    if (!repeats.has(step)) folded.push(step);
    else if (typeof last === 'number') folded[folded.length - 1] = last + 1;
    else folded.push(1);
  }
  return folded;
}

class TimelineText {
  readonly lines: string[] = [];
  readonly #paint: Paint;
  readonly #columns: number;
  readonly #script: string;
  readonly #origin: number;
  readonly #labelWidth: number;
  readonly #microtasks = new Map<number, Step[]>();
  /** For each iteration, when the first of its immediates was queued. */
  readonly #immediateQueued = new Map<number, number>();
  /** Those not shown yet. */
  readonly #waits: Wait[];
  #heading = '';
  #phase: Phase | undefined;

  constructor({ script, steps, waits }: Timeline, paint: Paint, columns: number) {
    this.#paint = paint;
    this.#columns = columns;
    this.#script = printable(shortPath(script));
    this.#origin = steps[0]?.start ?? 0;
    this.#labelWidth = steps.reduce((width, step) => Math.max(width, label(step).length + 2), 12);
    this.#waits = waits.filter(({ start }) => start >= this.#origin).reverse();
    for (const step of steps) {
      if (step.parent === null) this.#microtasks.set(step.id, []);
      else this.#microtasks.get(step.parent)?.push(step);
      if (step.kind === 'immediate' && !this.#immediateQueued.has(step.iteration))
        this.#immediateQueued.set(step.iteration, step.scheduled);
    }

    const titles = `${'at'.padStart(9)}  phase    ${'callback'.padEnd(this.#labelWidth)}${'took'.padStart(8)}  scheduled by`;
    this.lines.push(paint('dim', titles));
    for (const step of steps) if (step.parent === null) this.#addCallback(step);
    this.#addQuietIterations(Infinity, Infinity);
  }

  #addHeading(text: string): void {
    if (text === this.#heading) return;
    this.#heading = text;
    this.#phase = undefined;
    this.lines.push(this.#paint('bold', text));
  }

  #addRow(start: number, phase: Phase, text: string): void {
    const at = this.#paint('dim', `${(start - this.#origin).toFixed(1)} ms`.padStart(9));
    const name = phase === this.#phase ? ' '.repeat(7) : this.#paint(PHASE_STYLES[phase], phase.padEnd(7));
    this.#phase = phase;
    this.lines.push(`${at}  ${name}  ${text}`);
  }

  #takeWaits(test: (wait: Wait) => boolean): Wait[] {
    return this.#waits.splice(this.#waits.findLastIndex((wait) => !test(wait)) + 1).reverse();
  }

  /** Iterations in which none of the steps ran. */
  #addQuietIterations(before: number, time: number): void {
    const quiet = this.#takeWaits(({ iteration, start }) => iteration < before && start <= time);
    if (quiet.length === 0) return;
    const [first] = quiet;
    const last = quiet[quiet.length - 1];
    const waited = sum(quiet, ({ duration }) => duration);
    const span =
      first === last ? `iteration ${first.iteration}` : `iterations ${first.iteration}–${last.iteration}`;
    const wait = waited > 0 ? `; waited ${formatDuration(waited)}` : '';
    // Its pending phase has been shown already.
    if (span === this.#heading) this.#addWait(first);
    else this.lines.push(this.#paint('dim', `${span}: no callback of the script's${wait}`));
  }

  #addWait({ iteration, start, duration }: Wait): void {
    if (duration > 0) this.#addRow(start, 'poll', this.#paint('dim', `waited ${formatDuration(duration)}`));
    else if ((this.#immediateQueued.get(iteration) ?? Infinity) < start)
      this.#addRow(start, 'poll', this.#paint('dim', 'did not wait: an immediate was queued'));
  }

  #addCallback(step: Step): void {
    const inLoop = step.phase !== 'exit' && step.phase !== 'main';
    this.#addQuietIterations(inLoop ? step.iteration : Infinity, step.start);
    this.#addHeading(heading(step));
    for (const wait of this.#takeWaits(({ start }) => start <= step.start)) this.#addWait(wait);

    const branches = foldRepeats(this.#microtasks.get(step.id) ?? []);
    this.#addStep(step, '', branches.length > 0 ? '│ ' : '  ');
    branches.forEach((each, index) => {
      const [branch, trunk] = index === branches.length - 1 ? ['└ ', '    '] : ['├ ', '│   '];
      if (typeof each === 'number')
        this.lines.push(INDENT + branch + this.#paint('dim', `… ${each} more like these`));
      else this.#addStep(each, branch, trunk);
    });
  }

  #addStep(step: Step, branch: string, trunk: string): void {
    const paint = this.#paint;
    const name = (branch + label(step)).padEnd(this.#labelWidth);
    const took = (step.duration > 0 ? formatDuration(step.duration) : '').padStart(8);
    const site = step.kind === 'script' ? this.#script : step.site ? shortSite(step.site) : '';
    const row = `${name}${took}  ${site}`.trimEnd();
    const room = this.#columns - INDENT.length - row.length - 2;
    const source = printable(step.source ?? '');
    const clipped = source.length > room ? `${source.slice(0, room - 1)}…` : source;
    const code = source && room >= SHORTEST_SOURCE ? `  ${paint('dim', clipped)}` : '';
    this.#addRow(step.start, step.phase, (step.internal ? paint('dim', row) : row) + code);
    for (const line of details(step, paint)) this.lines.push(INDENT + trunk + line);
  }
}

function title({ script, node }: Timeline | Orders, facts: string, paint: Paint): string {
  return `${paint('bold', printable(shortPath(script)))} ${paint('dim', `(Node ${node}, ${facts})`)}`;
}

export function describeTimeline(timeline: Timeline, paint: Paint, columns: number): string {
  const { steps, waits, folded } = timeline;
  const iterations = Math.max(steps.at(-1)?.iteration ?? 0, waits.at(-1)?.iteration ?? 0);
  const notes = [
    ...describeMapFailures(timeline.steps.map(placeOf)),
    ...describeOutcome(timeline, paint),
    ...(folded > 0
      ? [paint('dim', `Folded away: ${formatCount(folded, 'callback')} of Node's own; --all shows them.`)]
      : []),
  ];
  return [
    title(timeline, formatCount(iterations, 'iteration'), paint),
    '',
    ...new TimelineText(timeline, paint, columns).lines,
    ...(notes.length > 0 ? ['', ...notes] : []),
    '',
  ].join('\n');
}

function verdict({ orders, runs, sameLines }: Orders): string {
  if (orders.some(({ cut }) => cut)) return 'The repeats stopped there: --runs needs a script that ends.';
  if (runs < 2) return 'It takes two runs or more to see a race.';
  if (orders.length === 1) return `The same order in all ${runs} runs. A rare race may need more to show.`;
  return sameLines
    ? `A race: the same lines came in ${orders.length} different orders.`
    : `${orders.length} different results: a race, or output that changes by itself.`;
}

export function describeOrders(result: Orders, paint: Paint): string {
  const hidden = result.orders.length - ORDERS_SHOWN;
  const orders = result.orders
    .slice(0, ORDERS_SHOWN)
    .flatMap((order) => [
      `${paint('bold', formatShare(order.share).padStart(6))}  ${formatCount(order.count, 'run')}`,
      ...[
        ...(order.output.length > 0 ? quote(order.output, paint) : [paint('dim', 'no output')]),
        ...describeOutcome(order, paint),
      ].map((line) => ' '.repeat(8) + line),
      '',
    ]);
  return [
    title(result, formatCount(result.runs, 'run'), paint),
    '',
    ...orders,
    ...(hidden > 0 ? [`Not shown: ${formatCount(hidden, 'rarer order')}.`] : []),
    verdict(result),
    '',
  ].join('\n');
}
