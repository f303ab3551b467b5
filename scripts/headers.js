// The running Node's own headers, where it has them, spare node-gyp and cmake-js a download.
const { existsSync } = require('node:fs');
const path = require('node:path');

/** Both tools read the setting from the environment. One that the user has made stands. */
function preferLocalHeaders() {
  const prefix = path.resolve(process.execPath, '../..');
  if (existsSync(path.join(prefix, 'include/node/uv.h'))) process.env.npm_config_nodedir ||= prefix;
}

module.exports = { preferLocalHeaders };
