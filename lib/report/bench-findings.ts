// Plain sentences about a benchmark. Each says only what the figures at hand show.
import { type Bench, type CaseResult, type Estimate, isSteady } from '../model/bench.js';
import { formatAmount, formatFine, formatPercent, RACE_PLACES } from './bench-figures.js';

const list = new Intl.ListFormat('en-GB');

function overlap(a: Estimate, b: Estimate): boolean {
  return a.low <= b.high && b.low <= a.high;
}

function fastest(cases: CaseResult[]): CaseResult {
  return cases.reduce((best, each) => (each.chained.value > best.chained.value ? each : best));
}

function compareLatency(immediate: CaseResult, timeout: CaseResult): string {
  const [soon, late] = [immediate, timeout].sort((a, b) => a.latency.p50 - b.latency.p50);
  const ratio = late.latency.p50 / soon.latency.p50;
  const verdict =
    ratio < 1.1
      ? 'about as soon as'
      : `${ratio.toLocaleString('en', { maximumSignificantDigits: 2 })} times sooner than`;
  return `${soon.name} ran ${verdict} ${late.name}: ${formatFine(soon.latency.p50)} against ${formatFine(late.latency.p50)} at the median. Node makes a timer wait ${timeout.floor} ms, even when asked for 0.`;
}

function compareTimeouts(zero: CaseResult, one: CaseResult, cpuRatio: Estimate | null): string {
  const rates = `${formatAmount(zero.chained.value)} and ${formatAmount(one.chained.value)} chained calls a second`;
  return `${zero.name} and ${one.name} ${overlap(zero.chained, one.chained) ? 'could not be told apart' : 'differed in this run'}: ${rates}.${cpuRatio ? ` ${compareTimeoutCpu(cpuRatio, one)}` : ''}`;
}

function compareTimeoutCpu({ low, high }: Estimate, { cpuPerOp }: CaseResult): string {
  const ratio = `The first used ${low.toFixed(2)} to ${high.toFixed(2)} times the CPU of the second`;
  return isSteady(cpuPerOp)
    ? `${ratio}.`
    : `${ratio}, which is somewhere from ${formatFine(cpuPerOp.low)} to ${formatFine(cpuPerOp.high)} a call.`;
}

function describeBatching({ name, chained, batched }: CaseResult): string {
  return `A batch of timers shares its wait: ${name} made ${formatAmount(batched.value)} calls a second in batches, and ${formatAmount(chained.value)} one after another.`;
}

function describeFairness(cases: CaseResult[]): string[] {
  const starving = cases.filter((each) => !each.ioGetsTurn);
  const prompt = cases.filter(({ opsBeforeIo }) => opsBeforeIo !== null && opsBeforeIo <= 1);
  const sentences: string[] = [];
  if (starving.length > 0) {
    const names = list.format(starving.map(({ name }) => name));
    const { chained } = fastest(starving);
    const rate = isSteady(chained) ? `reached ${formatAmount(chained.value)} calls a second` : 'never waited';
    sentences.push(`Chains of ${names} ${rate}, but I/O got no turn until they ended.`);
  }
  if (prompt.length > 1 && isSteady(fastest(prompt).chained)) {
    const best = fastest(prompt);
    const rivals = prompt.filter((each) => each !== best && overlap(each.chained, best.chained));
    const doubt =
      rivals.length > 0 ? `, though within the margin of ${list.format(rivals.map(({ name }) => name))}` : '';
    sentences.push(
      `Of those that let I/O in between calls, ${best.name} was the fastest, at ${formatAmount(best.chained.value)} calls a second${doubt}.`,
    );
  }
  return sentences;
}

function describeRaces({ races }: Bench): string[] {
  const placesWhere = (
    test: (share: number) => boolean,
    suffix: (share: number) => string = () => '',
  ): string =>
    list.format(
      races
        .filter(({ immediateFirst }) => test(immediateFirst.value))
        .map(({ from, immediateFirst }) => RACE_PLACES[from] + suffix(immediateFirst.value)),
    );
  const always = placesWhere((share) => share === 1);
  const never = placesWhere((share) => share === 0);
  const sometimes = placesWhere(
    (share) => share > 0 && share < 1,
    (share) => ` (${formatPercent(share)})`,
  );
  const sentences = [
    always && `The immediate beat the timeout in every trial from ${always}.`,
    never && `The timeout won every trial from ${never}.`,
    sometimes && `It is a race from ${sometimes}: rely on neither order there.`,
  ].filter(Boolean);
  return sentences.length > 0 ? [sentences.join(' ')] : [];
}

export function findings(bench: Bench): string[] {
  const [immediate, zero, one] = ['immediate', 'timeout0', 'timeout1'].map((id) =>
    bench.cases.find((each) => each.id === id),
  );
  return [
    ...(immediate && zero ? [compareLatency(immediate, zero)] : []),
    ...(zero && one && isSteady(zero.chained) && isSteady(one.chained)
      ? [compareTimeouts(zero, one, bench.timeoutCpuRatio)]
      : []),
    ...(zero && isSteady(zero.batched) && isSteady(zero.chained) && zero.batched.value > zero.chained.value
      ? [describeBatching(zero)]
      : []),
    ...describeFairness(bench.cases),
    ...describeRaces(bench),
  ];
}
