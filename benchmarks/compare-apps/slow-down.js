const EXTRA_MS = Number(process.env.EXTRA_MS ?? 0);

/** By the CPU's clock, so that a busy host does not shorten the work. */
function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/** The regression that a trial plants in one route. */
module.exports = function slowDown() {
  for (const end = cpuMs() + EXTRA_MS; cpuMs() < end; );
};
