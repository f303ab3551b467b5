const { setTimeout: sleep } = require('node:timers/promises');

const CLIENTS = 3;

/** The names of one client's jobs, in a seeded order, with a pause after each. Every part gets about as much time. */
async function* jobsOf(mix, duration, client) {
  let state = 1 + client * 7919;
  const random = () => {
    state = (state * 48_271) % 2_147_483_647;
    return state / 2_147_483_647;
  };
  const spent = Object.fromEntries(Object.keys(mix).map((name) => [name, 0]));
  for (const end = Date.now() + duration; Date.now() < end; ) {
    const [name] = Object.keys(spent).sort((a, b) => spent[a] + mix[a] / 2 - spent[b] - mix[b] / 2);
    spent[name] += mix[name] * (0.5 + random());
    yield name;
    await sleep(mix[name] * CLIENTS * 2 * random());
  }
}

module.exports = { jobsOf, CLIENTS };
