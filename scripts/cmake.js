// Runs cmake-js with the given arguments, on the same headers as the ordinary build.
const { preferLocalHeaders } = require('./headers.js');

preferLocalHeaders();
require('cmake-js/bin/cmake-js');
