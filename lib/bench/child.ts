// The main script of each process that `loopscope bench` starts. It does one job and prints JSON.
import { readSync, writeSync } from 'node:fs';
import { type Behaviour, type Load, WAITING } from '../model/bench.js';
import { CALLERS, observeBehaviour } from './behaviour.js';
import { spin, startLoad } from './load.js';
import { MECHANISMS, type MechanismId } from './mechanisms.js';
import { race } from './race.js';
import { measureTiming, type Timing } from './timing.js';

export type CallerId = keyof typeof CALLERS;

export type Job = { load: Load } & (
  | { mechanism: MechanismId; time: number; observe: boolean }
  | { caller: CallerId; trials: number }
);

export interface Sample extends Timing {
  behaviour: Behaviour | undefined;
}

async function countImmediateWins(caller: CallerId, trials: number): Promise<number> {
  let wins = 0;
  for (let trial = 0; trial < trials; trial++) {
    const winner = await new Promise((resolve) => {
      CALLERS[caller](() => {
        // Timers count whole milliseconds, and each trial ends with one: start anywhere in between.
        spin(Math.random());
        resolve(race());
      });
    });
    if (winner === 'immediate') wins++;
  }
  return wins;
}

/** It blocks the loop, which stops the load too. */
function awaitTurn(): void {
  writeSync(1, `\n${WAITING}\n`);
  const isWanted = readSync(0, Buffer.alloc(1)) > 0;
  if (!isWanted) process.exit();
}

async function perform(job: Job): Promise<Sample | number> {
  await startLoad(job.load);
  if ('caller' in job) return countImmediateWins(job.caller, job.trials);
  const mechanism = MECHANISMS[job.mechanism];
  const timing = await measureTiming(mechanism, job.time, awaitTurn);
  return { ...timing, behaviour: job.observe ? await observeBehaviour(mechanism, job.time) : undefined };
}

perform(JSON.parse(process.argv[2])).then((result) => {
  process.stdout.write(`\n${JSON.stringify(result)}`, () => process.exit());
});
