// Every corpus, and how long its blockers are made to last.
const { THRESHOLD_MS } = require('../../detectors.cjs');

function withSleepers(blockers) {
  for (const name of ['execFileSync', 'Atomics.wait']) blockers[name].sleeps = true;
  return blockers;
}

exports.CORPORA = {
  first: {
    targetMs: THRESHOLD_MS * 1.4,
    typescript: true,
    load: async () => withSleepers((await import('../../blockers.ts')).BLOCKERS),
  },
  more: {
    targetMs: THRESHOLD_MS * 1.4,
    typescript: true,
    load: async () => (await import('../../blockers-more.ts')).MORE_BLOCKERS,
  },
  // Long enough for Sentry, which looks only twice in each threshold.
  new: { targetMs: THRESHOLD_MS * 2, load: async () => require('../index.cjs').NEW_BLOCKERS },
};
