const path = require('node:path');
const { start } = require('../support/child.js');
const { CONSUMERS, assertUnavailable, projectWithCopy } = require('../support/consumer.js');

const RUNTIMES = { bun: ['run', '--no-install'], deno: ['run', '--allow-all', '--no-lock'] };

for (const [runtime, args] of Object.entries(RUNTIMES)) {
  describe(`under ${runtime}`, () => {
    for (const consumer of Object.keys(CONSUMERS)) {
      it(`${consumer} imports every entry point, and is told why nothing is measured`, async () => {
        const { ended } = start(path.join(__dirname, 'node_modules/.bin', runtime), [...args, consumer], {
          cwd: projectWithCopy({ addon: true }),
          env: { DENO_NO_UPDATE_CHECK: '1', DO_NOT_TRACK: '1' },
        });
        assertUnavailable(await ended, new RegExp(`${runtime} has no libuv loop.*with Node`));
      });
    }
  });
}
