// Runs PROGRAM, or else the workloads, under the TOOL that a program has to load itself.
const fs = require('node:fs');

const { TOOL, PROGRAM, COSTS_FILE } = process.env;
const LOOK_AFTER_MS = 1000;

/** Each returns what prints the tool's findings. */
const TOOLS = {
  'why-is-node-running': () => require('why-is-node-running').default,
  wtfnode: () => require('wtfnode').dump,
  'monitor()': () => {
    const loop = require('../../dist/index.js').monitor();
    return () => console.log(loop.resources());
  },
};

async function main() {
  const print = TOOLS[TOOL]?.();
  if (!PROGRAM) return fs.writeFileSync(COSTS_FILE, JSON.stringify(await require('./workloads.cjs')()));
  await require('./programs.cjs')[PROGRAM]();
  // Not under loopscope, which needs no help from the program.
  if (TOOL === 'loopscope run') return;
  await new Promise((resolve) => setTimeout(resolve, LOOK_AFTER_MS));
  if (!print) return;
  print();
  process.exit();
}

if (typeof test === 'function') test('the program', main, 60_000);
else main();
