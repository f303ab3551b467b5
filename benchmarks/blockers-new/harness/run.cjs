// Sizes a corpus in one process and runs it in others, so that a cold blocker is still cold when it is judged.
const { fork } = require('node:child_process');
const { CORPORA } = require('./corpora.cjs');
const { SETTINGS } = require('./settings.cjs');

/** Starts a process, and resolves to its answer to one question for each blocker. */
function askAboutEach(corpus, tool, questionFor) {
  const execArgv = CORPORA[corpus].typescript && !process.features.typescript ? ['--import', 'tsx'] : [];
  const child = fork(require.resolve('./trial.cjs'), [corpus, tool], { execArgv, cwd: __dirname });
  const answers = [];
  let names;
  return new Promise((resolve, reject) => {
    child.on('message', (message) => {
      if (names) answers.push(message);
      else names = message;
      const name = names[answers.length];
      if (name) child.send({ name, ...questionFor(answers.length) });
      else child.kill('SIGKILL');
    });
    child.on('exit', (code, signal) => {
      if (answers.length === names?.length) resolve(answers);
      else
        reject(new Error(`${tool || 'Sizing'} ended with ${signal ?? code} at "${names?.[answers.length]}"`));
    });
  });
}

async function sizeCorpus(corpus) {
  return (await askAboutEach(corpus, '', () => ({ size: 1, setting: 'timer' }))).map(({ size }) => size);
}

/** One stall for each blocker in each round. Three rounds put every blocker in every setting. */
async function runCorpus(corpus, tool, sizes, rounds) {
  const settings = Object.keys(SETTINGS);
  const stalls = [];
  for (let round = 0; round < rounds; round++) {
    const questionFor = (index) => ({
      size: sizes[index],
      setting: settings[(index + round) % settings.length],
    });
    stalls.push(...(await askAboutEach(corpus, tool, questionFor)));
  }
  return stalls;
}

function describeStall({ name, setting, verdict, frame, exact, cause, disturbed }) {
  const named =
    frame && `${frame.function || '(anonymous)'} ${frame.file.split(/[\\/]/).at(-1)}:${frame.line}`;
  const notes = [setting, cause, frame && !exact && 'inexact', disturbed && 'disturbed'].filter(Boolean);
  return `${name}: ${verdict}${named ? `, ${named}` : ''} (${notes.join(', ')})`;
}

module.exports = { sizeCorpus, runCorpus, describeStall };
