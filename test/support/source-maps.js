const { originalFrame, resolveFrame } = require('../../build-lib/source-maps/source-maps.js');
const { runLater } = require('../../build-lib/source-maps/work.js');

/** In slices, as a stall is mapped for a span. */
const originalFrameLater = (...args) => runLater(resolveFrame(...args));

module.exports = { originalFrame, originalFrameLater };
