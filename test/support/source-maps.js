const { originalFrame, resolveFrame } = require('../../build-lib/source-maps/source-maps.js');
const { runLater } = require('../../build-lib/source-maps/work.js');

/** In slices, as a stall is mapped for a span. */
const originalFrameLater = (...args) => runLater(resolveFrame(...args));

/** The value of `code`, a script that is on no disk and whose inline map of 1 MB sends it to line 5. */
function withLargeInlineMap(name, code) {
  const map = { version: 3, sources: [`${name}.ts`], names: ['n'.repeat(750_000)], mappings: 'AAIA' };
  const url = `data:application/json;base64,${btoa(JSON.stringify(map))}`;
  return require('node:vm').runInThisContext(`${code}\n//# sourceMappingURL=${url}`, `/absent/${name}.js`);
}

module.exports = { originalFrame, originalFrameLater, withLargeInlineMap };
