// Each round works for half of its period. An interval counts from when its callback began, and
// keeps its rhythm. A timeout that is set after the work drifts by the length of that work.
const period = Number(process.argv[2] ?? 1000);
const ROUNDS = 3;

function work(name, since) {
  console.log(`${name} at ${Math.round(performance.now() - since)} ms`);
  for (const end = performance.now() + period / 2; performance.now() < end; );
}

function withInterval(done, since = performance.now()) {
  let round = 0;
  const interval = setInterval(() => {
    work('interval', since);
    if (++round < ROUNDS) return;
    clearInterval(interval);
    done();
  }, period);
}

function withTimeouts(round = 1, since = performance.now()) {
  setTimeout(() => {
    work('timeout', since);
    if (round < ROUNDS) withTimeouts(round + 1, since);
  }, period);
}

withInterval(withTimeouts);
