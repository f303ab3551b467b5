// Who gets the blame. Each blocker is sized to last just over 1.2 times the threshold, and is run
// from a timer, an HTTP handler and after an `await`, with harmless code after it. Each tool has a
// process of its own. `blame.ts more` uses the second corpus; a further argument picks tools.
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { createServer, get } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { BLOCKERS, type Blocker } from './blockers.ts';
import { MORE_BLOCKERS } from './blockers-more.ts';
import { benchmark, Child } from './children.ts';
import { DETECTORS, type Finding, THRESHOLD } from './detectors.ts';
import { printTable } from './figures.ts';

const CORPUS = { ...BLOCKERS, ...MORE_BLOCKERS };
const SHORTEST = THRESHOLD * 1.2;
const VERDICTS = ['right', 'a caller', 'innocent, inexact', 'innocent, exact', 'nobody', 'missed'] as const;
type Verdict = (typeof VERDICTS)[number];

function innocentChecksum(): number {
  let sum = 0;
  for (let index = 0; index < 20_000; index++) sum = (sum * 31 + index) | 0;
  return sum;
}

/** Resolves to how long `block` took. */
async function callerOf(block: () => unknown): Promise<number> {
  const start = performance.now();
  const result = block();
  innocentChecksum();
  if (result instanceof Promise) await result;
  setImmediate(innocentChecksum);
  return performance.now() - start;
}

const SETTINGS: Record<string, (block: () => unknown) => Promise<number>> = {
  timer: function innocentTimerSetter(block) {
    return new Promise((resolve) => setTimeout(() => resolve(callerOf(block)), 1));
  },
  'HTTP handler': async function innocentServer(block) {
    const server = createServer(async (_, response) => response.end(`${await callerOf(block)}`));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address() as AddressInfo;
    const [response] = await once(get({ host: '127.0.0.1', port, agent: false }), 'response');
    const [took] = await once(response, 'data');
    server.close();
    return Number(took);
  },
  await: async function callerAfterAwait(block) {
    await stat('.');
    return callerOf(block);
  },
};

function judge(findings: Finding[], block: () => unknown, { alsoGuilty }: Blocker): Verdict {
  const [finding] = findings.toSorted((a, b) => b.duration - a.duration);
  if (!finding) return 'missed';
  const { named, exact } = finding;
  if (named === null) return 'nobody';
  const guilty = named.startsWith(`${block.name} `) || alsoGuilty?.test(named);
  if (guilty && !named.startsWith('innocent')) return 'right';
  if (named.startsWith('caller')) return 'a caller';
  return exact ? 'innocent, exact' : 'innocent, inexact';
}

const findings: Finding[] = [];

async function startTool(tool: string): Promise<void> {
  await DETECTORS[tool]((finding) => findings.push(finding));
}

async function tryBlocker(name: string): Promise<Verdict[]> {
  const verdicts: Verdict[] = [];
  let size = 1;
  for (const run of Object.values(SETTINGS)) {
    // A run that is too short or needlessly long only serves to size the next.
    for (let tries = 0, fits = false; !fits; tries++) {
      const block = CORPUS[name].build(size);
      // The pause also moves the block to a random point between a watchdog's looks.
      await sleep(10 + Math.random() * 35);
      findings.length = 0;
      const took = await run(block);
      // A collection can keep the stretch going past the timer, so wait for a poll as well.
      await sleep(15).then(() => stat('.'));
      fits = took >= SHORTEST && (took < SHORTEST * 1.5 || tries >= 4);
      if (fits) verdicts.push(judge(findings, block, CORPUS[name]));
      else size *= Math.min(8, (SHORTEST * 1.15) / took);
    }
  }
  return verdicts;
}

function count(verdicts: Verdict[], verdict: Verdict): number {
  return verdicts.filter((each) => each === verdict).length;
}

function inWords(verdicts: Verdict[]): string {
  const seen = VERDICTS.filter((verdict) => verdicts.includes(verdict));
  return seen
    .map((verdict) => (seen.length > 1 ? `${count(verdicts, verdict)} ${verdict}` : verdict))
    .join('; ');
}

await benchmark(
  async () => {
    const [corpus, pattern = ''] = process.argv.slice(2);
    const names = Object.keys(corpus === 'more' ? MORE_BLOCKERS : BLOCKERS);
    const tools = Object.keys(DETECTORS).filter((name) => new RegExp(pattern).test(name));
    const details = [['Blocker', ...tools], ...names.map((name) => [name])];
    const totals: (string | number)[][] = [['Tool', 'stalls', ...VERDICTS]];
    for (const tool of tools) {
      const child = new Child();
      await child.ask('start', tool);
      const all: Verdict[] = [];
      for (const [index, name] of names.entries()) {
        const verdicts = await child.ask<Verdict[]>('try', name);
        details[index + 1].push(inWords(verdicts));
        all.push(...verdicts);
      }
      await child.end();
      totals.push([tool, all.length, ...VERDICTS.map((verdict) => count(all, verdict))]);
    }
    printTable('Who is named, by blocker', details);
    printTable('Who is named, in all', totals);
  },
  (action: string, name: string) => (action === 'start' ? startTool(name) : tryBlocker(name)),
);
