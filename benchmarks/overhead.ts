// CPU time that each tool adds to an iteration, a timer and an `await`, by the method of http.ts: a
// fresh process for each tool, which take short turns on one core. It needs Linux and taskset.
//
//   overhead [--work iteration,timer,await] [--tools monitor,datadog,...] [--sets 30]
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { median, printTable, shuffled, withError } from './figures.ts';
import { Program, setUpsOf } from './set-ups.ts';

const { values: options } = parseArgs({
  options: {
    work: { type: 'string', default: 'iteration,timer,await' },
    tools: { type: 'string', default: 'control,monitor,listener,register,datadog' },
    sets: { type: 'string', default: '30' },
  },
});
const SET_UPS = setUpsOf(`bare,${options.tools}`);
const COUNT = 10_000;
const [WARM_UP_ROUNDS, ROUNDS] = [5, 8];

/** Each does its operation `left` times, and then calls `done`. */
const WORK: Record<string, string> = {
  iteration: 'const step = () => (--left ? setImmediate(step) : done()); step();',
  timer:
    'const fire = () => --left || done(); for (let index = left; index > 0; index--) setTimeout(fire, 1);',
  await: '(async () => { while (--left) await left; done(); })();',
};

async function takeTurn({ child }: Program): Promise<void> {
  child.stdin?.write('.');
  await once(child.stdout as NodeJS.ReadableStream, 'data');
}

/** The ns that an operation takes under each set-up. */
async function measureSet(work: string): Promise<number[]> {
  const source = `const done = () => require('node:fs').writeSync(1, '.');
    process.stdin.on('data', () => { let left = ${COUNT}; ${WORK[work]} });`;
  const programs = [...SET_UPS.values()].map((setUp) => new Program(setUp, ['--eval', source]));
  const takeTurns = async (rounds: number): Promise<number[]> => {
    for (let round = 0; round < rounds; round++)
      for (const program of shuffled(programs)) await takeTurn(program);
    for (const program of programs) program.findProcesses();
    return programs.map((program) => program.usage().cpu);
  };
  const before = await takeTurns(WARM_UP_ROUNDS);
  const after = await takeTurns(ROUNDS);
  await Promise.all(programs.map((program) => program.end()));
  return after.map((cpu, index) => ((cpu - before[index]) * 1000) / (ROUNDS * COUNT));
}

const header = ['Added, ns'];
const rows = [...SET_UPS.keys()].map((label) => [label === 'bare' ? 'Bare, ns' : label]);
for (const work of options.work.split(',')) {
  const sets: number[][] = [];
  while (sets.length < Number(options.sets)) sets.push(await measureSet(work));
  header.push(work);
  for (const [index, row] of rows.entries()) {
    const added = sets.map((times) => times[index] - times[0]);
    row.push(index === 0 ? median(sets.map(([bare]) => bare)).toFixed(0) : withError(added));
  }
}
printTable(`CPU time of an operation on Node ${process.version}: medians with 95% intervals`, [
  header,
  ...rows,
]);
