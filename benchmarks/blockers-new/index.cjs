// A corpus written after the sampler, without sight of it. The answers are model-labelled, before the first run.
// A blocker takes a size, to which its time is proportional, and returns the function to call.
// A comment "guilty: name" marks each line that is right to name, with the function that it is in.
// Functions that only lead there have "caller" in their names. Any other is innocent.
const { readFileSync } = require('node:fs');

const THEMES = {
  cold: {},
  warm: {},
  'built-ins': {},
  libraries: { inLibrary: true },
  sleeping: {},
  webassembly: {},
  workers: { inWorker: true },
};

function markedLines(file, build) {
  const source = readFileSync(file, 'utf8');
  const first = source.slice(0, source.indexOf(`${build}`)).split('\n').length;
  return `${build}`.split('\n').flatMap((text, index) => {
    const name = /guilty: (\S+)/.exec(text)?.[1];
    return name ? [{ function: name, file, line: first + index }] : [];
  });
}

exports.NEW_BLOCKERS = {};
for (const [theme, traits] of Object.entries(THEMES)) {
  const file = require.resolve(`./${theme}.cjs`);
  for (const [name, build] of Object.entries(require(file))) {
    const guilty = markedLines(file, build);
    if (guilty.length === 0) throw new Error(`The blocker "${name}" has no line marked as guilty`);
    const sleeps = theme === 'sleeping' || name.includes('asleep');
    exports.NEW_BLOCKERS[name] = { build, guilty, sleeps, ...traits };
  }
}
