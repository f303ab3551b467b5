// Time added to an iteration, a timer and an `await`. Each tool has processes of its own, and all
// take turns. A round times the work with the tool off and on, in alternating order. A process gives
// the median of its differences, and since processes differ more than rounds do, the figure is the
// median over processes. For timers the tool stays on, and is compared with a process that never had
// one, because loopscope's accessors stay in place when it is off.
import { setTimeout as sleep } from 'node:timers/promises';
import { benchmark, Child } from './children.ts';
import { median, printTable, withError } from './figures.ts';
import { type Running, TOOLS } from './tools.ts';

const PROCESSES = 25;
const ROUNDS = 7;

/** Each resolves to nanoseconds per operation. */
const WORK: Record<string, () => Promise<number>> = {
  iteration: () =>
    new Promise((resolve) => {
      const count = 5000;
      let left = count;
      const start = performance.now();
      const step = (): unknown =>
        --left ? setImmediate(step) : resolve(((performance.now() - start) * 1e6) / count);
      setImmediate(step);
    }),
  timer: () =>
    new Promise((resolve) => {
      const count = 5000;
      let left = count;
      const fire = (): unknown => --left || resolve(((performance.now() - start - idle) * 1e6) / count);
      const start = performance.now();
      for (let index = 0; index < count; index++) setTimeout(fire, 1);
      const set = performance.now();
      while (performance.now() < set + 2);
      const idle = performance.now() - set;
    }),
  await: async () => {
    const count = 50_000;
    const start = performance.now();
    for (let index = 0; index < count; index++) await index;
    return ((performance.now() - start) * 1e6) / count;
  },
};

let leftOn: Running | undefined;

async function timeRound(tool: string, work: string, onFirst: boolean): Promise<{ off: number; on: number }> {
  const times = { off: 0, on: 0 };
  for (const state of onFirst ? (['on', 'off'] as const) : (['off', 'on'] as const)) {
    if (work === 'timer') leftOn ??= TOOLS[tool]();
    const running = state === 'on' && !leftOn ? TOOLS[tool]() : undefined;
    await sleep(1);
    await WORK[work]();
    times[state] = await WORK[work]();
    running?.stop();
  }
  return times;
}

async function measure(tools: string[], work: string): Promise<{ bare: number; added: number[][] }> {
  const added: number[][] = tools.map(() => []);
  const bare: number[] = [];
  for (let set = 0; set < PROCESSES; set++) {
    const children = tools.map(() => new Child());
    const baseline = new Child();
    const differences: number[][] = tools.map(() => []);
    for (let round = -3; round < ROUNDS; round++) {
      const untouched = await baseline.ask<{ on: number }>(tools[0], work, round % 2 === 0);
      for (const [index, child] of children.entries()) {
        if (tools[index] === 'blocked-at' && round !== 0) continue;
        const { off, on } = await child.ask<{ off: number; on: number }>(tools[index], work, round % 2 === 0);
        if (round >= 0) differences[index].push(on - (work === 'timer' ? untouched.on : off));
      }
      bare.push(untouched.on);
    }
    for (const [index, values] of differences.entries()) added[index].push(median(values));
    await Promise.all([baseline, ...children].map((child) => child.end()));
  }
  return { bare: median(bare), added };
}

await benchmark(async () => {
  const [only, pattern = ''] = process.argv.slice(2);
  const tools = Object.keys(TOOLS).filter((name, index) => index === 0 || new RegExp(pattern).test(name));
  const rows = [['Added, in ns'], ...tools.map((name) => [name])];
  let ratio = '';
  for (const work of only ? [only] : Object.keys(WORK)) {
    const { bare, added } = await measure(tools, work);
    rows[0].push(`per ${work} (bare ${bare.toFixed(0)})`);
    for (const [index, values] of added.entries()) rows[index + 1].push(withError(values));
    const [ours, datadog] = ['loopscope', '@datadog/native-metrics'].map(
      (name) => added[tools.indexOf(name)],
    );
    if (work === 'iteration' && ours && datadog) ratio = (median(ours) / median(datadog)).toFixed(2);
  }
  printTable('Overhead: medians with 95% intervals', rows);
  if (ratio) console.log(`\nPer iteration, loopscope costs ${ratio}× what Datadog does.`);
}, timeRound);
