// Compiles the addon into build/, and next time only what has changed.
const path = require('node:path');
const { runNodeGyp } = require('../build-lib/cli/compile.js');

runNodeGyp(path.dirname(__dirname));
