// Who gets the blame. Each blocker is sized by its CPU time, and is run from a timer, an HTTP handler and after an
// `await`, between harmless code. Each round of each tool has a process of its own.
//
//   blame.ts [first | more | new | all] [pattern of tools] [rounds]
//
// It measures the Node that runs it. Node 20 needs `--import tsx`, which never touches the new corpus.
import { CORPORA } from './blockers-new/harness/corpora.cjs';
import { describeStall, runCorpus, sizeCorpus } from './blockers-new/harness/run.cjs';
import { VERDICTS } from './blockers-new/harness/verdict.cjs';
import { DETECTORS } from './detectors.cjs';
import { printTable } from './figures.ts';

interface Stall {
  verdict: string;
  exact?: boolean;
  disturbed: boolean;
  runs: number;
}

const COLUMNS: Record<string, (stall: Stall) => unknown> = {
  stalls: () => true,
  ...Object.fromEntries(VERDICTS.map((name: string) => [name, ({ verdict }: Stall) => verdict === name])),
  'innocent, as exact': ({ verdict, exact }) => verdict === 'innocent' && exact,
  'host disturbed': ({ disturbed }) => disturbed,
  resized: ({ runs }) => runs > 1,
};

const [chosen = 'all', pattern = '', rounds = '3'] = process.argv.slice(2);
const corpora = Object.keys(CORPORA).filter((name) => chosen === 'all' || chosen === name);
if (corpora.length === 0)
  throw new Error(`The corpus must be all, ${Object.keys(CORPORA).join(', ')}: ${chosen}`);
const tools = Object.keys(DETECTORS).filter((name) => new RegExp(pattern).test(name));

for (const corpus of corpora) {
  const sizes = await sizeCorpus(corpus);
  const totals: (string | number)[][] = [['Tool', ...Object.keys(COLUMNS)]];
  for (const tool of tools) {
    const stalls: Stall[] = await runCorpus(corpus, tool, sizes, Number(rounds));
    const wrong = stalls.filter(({ verdict }) => verdict !== 'right').map(describeStall);
    console.log(`\n${tool}, corpus "${corpus}": ${wrong.length} of ${stalls.length} not right\n`);
    for (const line of wrong.sort()) console.log(`- ${line}`);
    totals.push([tool, ...Object.values(COLUMNS).map((counts) => stalls.filter(counts).length)]);
  }
  printTable(`Who is named in corpus "${corpus}", on Node ${process.versions.node}`, totals);
}
