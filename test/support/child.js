// Runs test programs in real child processes, so that each has a loop to itself.
const assert = require('node:assert/strict');
const { spawn } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');

const root = path.resolve(__dirname, '../..');
const cliPath = path.join(root, 'dist/cli/main.js');
const TIME_LIMIT = process.env.TEST_EMULATED === 'true' ? 280_000 : 50_000;

let scratch;
let folders = 0;

/** A new folder holding `files`, in which `require('loopscope')` finds this checkout. */
function folderWith(files = {}) {
  if (!scratch) {
    scratch = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), 'loopscope-test-')));
    fs.mkdirSync(path.join(scratch, 'node_modules'));
    // Wine cannot make links, so its runner has made one further up.
    if (!process.env.TEST_WINE)
      fs.symlinkSync(root, path.join(scratch, 'node_modules/loopscope'), 'junction');
    process.on('exit', () => fs.rmSync(scratch, { recursive: true, force: true }));
  }
  const folder = path.join(scratch, String(++folders));
  fs.mkdirSync(folder);
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
    fs.writeFileSync(path.join(folder, name), content);
  }
  return folder;
}

/** A second installation, with a binary of its own. */
function copyOfPackage() {
  const copy = folderWith();
  const addon = path.join(root, 'build/Release/loopscope.node');
  fs.cpSync(addon, path.join(copy, 'build/Release/loopscope.node'));
  for (const name of ['dist', 'package.json'])
    fs.cpSync(path.join(root, name), path.join(copy, name), { recursive: true });
  fs.symlinkSync(path.join(root, 'node_modules'), path.join(copy, 'node_modules'), 'junction');
  return copy;
}

/**
 * Starts a command. `ended` resolves to { code, signal, stdout, stderr }, and `printed(pattern)`
 * to the match, once either stream has one.
 */
function start(command, args, { env, ...options } = {}) {
  const child = spawn(command, args, {
    timeout: TIME_LIMIT,
    killSignal: 'SIGKILL',
    env: { ...process.env, FORCE_COLOR: undefined, ...env },
    ...options,
  });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) {
    child[name]?.setEncoding('utf8').on('data', (text) => {
      output[name] += text;
      child.emit('output');
    });
  }
  const ended = new Promise((resolve, reject) => {
    child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...output }));
  });
  const printed = (pattern) =>
    new Promise((resolve, reject) => {
      const look = () => {
        const match = pattern.exec(output.stdout) ?? pattern.exec(output.stderr);
        if (match) resolve(match);
      };
      child.on('output', look);
      look();
      ended.then(() => reject(new Error(`ended without printing ${pattern}\n${output.stderr}`)), reject);
    });
  return { child, ended, printed };
}

/** `through` is the start of a command that runs the rest of its arguments. */
function startNode(args, { through = [], ...options } = {}) {
  const [command, ...rest] = [...through, process.execPath, ...args];
  return start(command, rest, options);
}

const startCli = (args, options) => startNode([cliPath, ...args], options);
const cli = (args, options) => startCli(args, options).ended;

/**
 * Starts `program`, a function, as the main script of a new process. It is called with the
 * package's exports, those of ./kit.js and `input`. It sees no variable of the test's.
 */
function startProgram(program, { input, flags = [], files, ...options } = {}) {
  const source = `const kit = require(${JSON.stringify(require.resolve('./kit.js'))});
kit.run(${program}, { ...require('loopscope'), ...kit, input: ${JSON.stringify(input)} });\n`;
  const cwd = folderWith({ ...files, 'program.js': source });
  const running = startNode([...flags, 'program.js'], { cwd, ...options });
  const result = async () => {
    const { code, signal, stdout, stderr } = await running.ended;
    if (code !== 0) throw new Error(`the program ended with ${signal ?? `exit code ${code}`}\n${stderr}`);
    const line = /^RESULT (.*)$/m.exec(stdout);
    assert.ok(line, `the program gave no result\n${stdout}${stderr}`);
    return JSON.parse(line[1]).value;
  };
  return { ...running, cwd, result };
}

/** What `program` returns or resolves to, or else passes to `report`, through JSON. */
const inChild = (program, options) => startProgram(program, options).result();

module.exports = {
  root,
  cliPath,
  folderWith,
  copyOfPackage,
  start,
  startNode,
  startCli,
  cli,
  startProgram,
  inChild,
};
