// Installs what test/extended needs from npm. Prometheus and Chromium come from the system.
const { execSync } = require('node:child_process');
const path = require('node:path');
const { preferLocalHeaders } = require('../../build-lib/cli/compile.js');

const here = { cwd: path.join(__dirname, '../extended'), stdio: 'inherit' };

preferLocalHeaders();
execSync('npm install --include=dev --ignore-scripts --no-audit --no-fund --loglevel=error', here);
// Three put their executable in place, and two addons compile for the running Node.
execSync('npm rebuild bun deno pnpm deasync better-sqlite3 --loglevel=error', here);
