// Runs cmake-js with the given arguments, on the same headers as the ordinary build.
const { preferLocalHeaders } = require('../build-lib/cli/compile.js');

preferLocalHeaders();
require('cmake-js/bin/cmake-js');
