const fs = require('node:fs');
const path = require('node:path');
const { startNode } = require('./child.js');
const { assertMonitors, assertUnavailable, projectWithCopy } = require('./consumer.js');

/**
 * What must hold with any bundler. `bundle({ entry, output, format, external })` rejects if the
 * bundler complains.
 */
module.exports = function bundlerCases(bundler, bundle) {
  async function bundleAndRun(project, format, external) {
    const extension = format === 'esm' ? 'mjs' : 'cjs';
    const output = path.join(project, `out/server/app.${extension}`);
    await bundle({ entry: path.join(project, `app.${extension}`), output, format, external });
    return startNode([output], { cwd: project }).ended;
  }

  for (const format of ['cjs', 'esm']) {
    describe(`bundled by ${bundler} as ${format}`, () => {
      it('survives the import, and names the setting to change', async () => {
        const project = projectWithCopy({ addon: true });
        // The application's own addon, just where ours would be looked for.
        fs.cpSync(path.join(project, 'node_modules/loopscope/build'), path.join(project, 'build'), {
          recursive: true,
        });
        const ended = await bundleAndRun(project, format, false);
        assertUnavailable(ended, new RegExp(`it was bundled.*as external.*${bundler}: `));
      });

      it('works with that setting', async () => {
        assertMonitors(await bundleAndRun(projectWithCopy({ addon: true }), format, true));
      });
    });
  }
};
