// Starts the system's browsers, headless and with their background networking off.
const fs = require('node:fs');
const path = require('node:path');

const BROWSERS = {
  Chromium: {
    browser: 'chrome',
    commands: ['chromium', 'chromium-browser'],
    args: [
      '--disable-gpu',
      '--disable-quic',
      '--disable-background-networking',
      '--disable-component-update',
      // It does not start as root otherwise.
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
    ],
  },
  Firefox: {
    browser: 'firefox',
    commands: ['firefox-esr', 'firefox'],
    extraPrefsFirefox: {
      'network.dns.disabled': true,
      'network.captive-portal-service.enabled': false,
      'network.connectivity-service.enabled': false,
    },
  },
};

function launch(name) {
  const { commands, ...options } = BROWSERS[name];
  const executablePath = process.env.PATH.split(path.delimiter)
    .flatMap((folder) => commands.map((command) => path.join(folder, command)))
    .find((file) => fs.existsSync(file));
  if (!executablePath) throw new Error(`${commands[0]} is not on PATH`);
  const puppeteer = require(
    require.resolve('puppeteer-core', { paths: [path.join(__dirname, '../extended')] }),
  );
  return puppeteer.launch({ ...options, executablePath });
}

module.exports = { BROWSER_NAMES: Object.keys(BROWSERS), launch };
