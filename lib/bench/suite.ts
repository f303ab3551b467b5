// Runs every case in fresh processes, and combines what they measure.
import { cpus } from 'node:os';
import { performance } from 'node:perf_hooks';
import type { Behaviour, Bench, CaseResult, Estimate, Load, RaceResult } from '../model/bench.js';
import type { CallerId, Job, Sample } from './child.js';
import { MECHANISMS, type MechanismId } from './mechanisms.js';
import { estimateMean, estimateShare, spreadOf } from './statistics.js';
import { lastLineOf, measureInTurns } from './turns.js';

const CALLERS: CallerId[] = ['timer', 'io', 'immediate'];
const MAIN_RACES = 40;
const LOOP_RACES = 100;
const REPEATS = { least: 3, most: 10 };
/** Unless told how many, no repeat begins that would end later than this. */
const TIME_BUDGET = 27_500;

export interface Plan {
  mechanisms: MechanismId[];
  races: boolean;
  load: Load;
  time: number;
  repeats: number | undefined;
}

/** `done` runs from 0 to 1. */
type Progress = (done: number, activity: string) => void;

async function inChild<Result>(job: Job): Promise<Result> {
  return JSON.parse(await lastLineOf('bench/child.js', JSON.stringify(job)));
}

function raceResult(from: RaceResult['from'], wins: number, trials: number): RaceResult {
  return { from, trials, immediateFirst: estimateShare(wins, trials) };
}

async function runRaces(load: Load, progress: Progress): Promise<RaceResult[]> {
  let wins = 0;
  for (let trial = 0; trial < MAIN_RACES; trial++) {
    progress(trial / MAIN_RACES, 'setImmediate against setTimeout(0)');
    if ((await lastLineOf('bench/race.js')) === 'immediate') wins++;
  }
  const results = [raceResult('main', wins, MAIN_RACES)];
  for (const caller of CALLERS)
    results.push(raceResult(caller, await inChild({ load, caller, trials: LOOP_RACES }), LOOP_RACES));
  return results;
}

function combine(id: MechanismId, samples: Sample[]): CaseResult {
  const { name, floor } = MECHANISMS[id];
  const latencies = samples.flatMap((sample) => sample.latencies);
  return {
    id,
    name,
    floor,
    samples: latencies.length,
    latency: spreadOf(latencies),
    lateness: floor > 0 ? spreadOf(latencies, floor) : null,
    chained: estimateMean(samples.map((sample) => sample.chained)),
    batched: estimateMean(samples.map((sample) => sample.batched)),
    cpuPerOp: estimateMean(samples.map((sample) => sample.cpuPerOp)),
    ...(samples[0].behaviour as Behaviour),
  };
}

/** The two of a repeat took turns, so what the machine did to both cancels out. */
function cpuRatio(over: Sample[] = [], under: Sample[] = []): Estimate | null {
  const ratios = over.map(({ cpuPerOp }, repeat) => cpuPerOp / under[repeat]?.cpuPerOp);
  return ratios.length > 0 && ratios.every(Number.isFinite) ? estimateMean(ratios) : null;
}

export async function runSuite(
  { mechanisms, races, load, time, repeats }: Plan,
  progress: Progress,
): Promise<Bench> {
  const deadline = performance.now() + TIME_BUDGET;
  const planned = repeats ?? REPEATS.most;
  // The races take about as long as one repeat.
  const parts = planned + Number(races);
  const raceResults = races ? await runRaces(load, (done, activity) => progress(done / parts, activity)) : [];

  const samples = mechanisms.map((): Sample[] => []);
  let done = 0;
  while (done < planned) {
    const start = performance.now();
    const jobs = mechanisms.map((mechanism) => ({ load, mechanism, time, observe: done === 0 }));
    const measured = await measureInTurns(jobs, (share) =>
      progress((Number(races) + done + share) / parts, `repeat ${done + 1}`),
    );
    for (const [index, sample] of measured.entries()) samples[index].push(sample);
    const nextEnd = 2 * performance.now() - start;
    if (++done >= REPEATS.least && repeats === undefined && nextEnd > deadline) break;
  }

  const clockCosts = samples.flat().map((sample) => sample.clockCost);
  return {
    node: process.versions.node,
    platform: `${process.platform} ${process.arch}`,
    cpu: cpus()[0]?.model ?? 'unknown',
    load,
    time,
    repeats: done,
    clockCost: clockCosts.length > 0 ? spreadOf(clockCosts).p50 : null,
    cases: mechanisms.map((id, index) => combine(id, samples[index])),
    timeoutCpuRatio: cpuRatio(
      samples[mechanisms.indexOf('timeout0')],
      samples[mechanisms.indexOf('timeout1')],
    ),
    races: raceResults,
  };
}
