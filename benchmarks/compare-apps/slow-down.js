const EXTRA_MS = Number(process.env.EXTRA_MS ?? 0);

/** The regression that a trial plants in one route. */
module.exports = function slowDown() {
  for (const end = performance.now() + EXTRA_MS; performance.now() < end; );
};
