// A process that runs blockers under one tool, or under none to size them. Arguments: the corpus and the tool.
const { once } = require('node:events');
const { stat } = require('node:fs/promises');
const { setTimeout: sleep } = require('node:timers/promises');
const { isMainThread, parentPort, Worker } = require('node:worker_threads');
const { DETECTORS, THRESHOLD_MS } = require('../../detectors.cjs');
const { CORPORA } = require('./corpora.cjs');
const { SETTINGS } = require('./settings.cjs');
const { judge } = require('./verdict.cjs');

const SHORTEST_MS = THRESHOLD_MS * 1.2;
const REPORT_TIMEOUT_MS = 300;
const TOOL_STARTUP_MS = 3000;
const MAX_RUNS = 12;
/** The host disturbed a stall if it kept the thread from a CPU for this share of it. */
const DISTURBED_SHARE = 0.25;

const [corpus, tool] = process.argv.slice(2);
const { load, targetMs } = CORPORA[corpus];
const findings = [];
let blockers;
let worker;

/** Windows has no `sleep` command. */
const canRun = ({ build }) => process.platform !== 'win32' || !/['`; ]sleep[' ]/.test(build);

async function runOnce(blocker, size, setting) {
  const block = await blocker.build(size);
  // Ends the stall of building, and moves the block to a random point between a watchdog's looks.
  if (tool) await sleep(blocker.sleeps ? 30 : 30 + Math.random() * 25).then(() => stat('.'));
  const timing = await SETTINGS[setting](block);
  return { block, ...timing, ownMs: blocker.sleeps ? timing.wall - timing.queued : timing.cpu };
}

/** The first report since `start`. */
async function findingSince(start) {
  const find = () => findings.find(({ at }) => at >= start + THRESHOLD_MS / 2);
  for (let waited = 0; !find() && waited < REPORT_TIMEOUT_MS; waited += 10) await sleep(10);
  return find();
}

/** A blocker is run again only if the times were wrong, and never because of what a tool said. */
async function trial({ name, size, setting }) {
  const blocker = blockers[name];
  for (let runs = 1; runs <= MAX_RUNS; runs++) {
    const { block, start, wall, queued, ownMs, harmless } = await runOnce(blocker, size, setting);
    // Under emulation, newly compiled code is slow enough to block too.
    if (harmless > wall * DISTURBED_SHARE) continue;
    if (!tool && (Math.abs(ownMs / targetMs - 1) < 0.25 || (runs > 5 && ownMs > SHORTEST_MS))) {
      return { size: (size * targetMs) / ownMs };
    }
    if (tool && ownMs >= SHORTEST_MS) {
      const disturbed = queued > wall * DISTURBED_SHARE;
      return { ...judge(await findingSince(start), block, blocker), name, setting, runs, ownMs, disturbed };
    }
    size *= Math.min(8, targetMs / ownMs);
  }
  throw new Error(`The blocker "${name}" could not be made to last ${targetMs} ms`);
}

async function inWorker(question) {
  worker ??= new Worker(__filename, { argv: process.argv.slice(2) });
  worker.postMessage(question);
  return (await once(worker, 'message'))[0];
}

async function main() {
  blockers = await load();
  if (tool) DETECTORS[tool]((finding) => findings.push(finding));
  if (tool === 'Sentry') await sleep(TOOL_STARTUP_MS);
  if (!isMainThread) {
    parentPort.on('message', async (question) => parentPort.postMessage(await trial(question)));
    return;
  }
  process.on('disconnect', () => process.exit());
  process.on('message', async (question) => {
    process.send(await (blockers[question.name].inWorker ? inWorker : trial)(question));
  });
  process.send(Object.keys(blockers).filter((name) => canRun(blockers[name])));
}

main();
