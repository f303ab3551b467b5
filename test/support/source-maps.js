const { originalFrame, resolveFrame } = require('../../build-lib/analysis/source-maps.js');
const { runLater } = require('../../build-lib/analysis/work.js');

/** In slices, as a stall is mapped for a span. */
const originalFrameLater = (...args) => runLater(resolveFrame(...args));

module.exports = { originalFrame, originalFrameLater };
