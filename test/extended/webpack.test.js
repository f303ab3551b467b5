const assert = require('node:assert/strict');
const path = require('node:path');
const { promisify } = require('node:util');
const webpack = promisify(require('webpack'));
const bundlerCases = require('../support/bundler-cases.js');

const leaveLoopscopeOut = async ({ request }) =>
  /^loopscope(\/|$)/.test(request) ? `node-commonjs ${request}` : undefined;

bundlerCases('webpack', async ({ entry, output, format, external }) => {
  const isModule = format === 'esm';
  const stats = await webpack({
    mode: 'production',
    target: 'node20',
    entry,
    output: { path: path.dirname(output), filename: path.basename(output), module: isModule },
    experiments: { outputModule: isModule },
    // The consumer looks for a function by its name.
    optimization: { minimize: false },
    externals: external ? leaveLoopscopeOut : [],
  });
  const { errors, warnings } = stats.toJson();
  const complaints = [...errors, ...warnings].map(({ message }) => message);
  // An optional peer that is not installed is worth a warning to webpack.
  assert.deepEqual(
    complaints.filter((message) => !message.includes("Can't resolve '@opentelemetry/api'")),
    [],
  );
  assert.equal(errors.length, 0);
});
