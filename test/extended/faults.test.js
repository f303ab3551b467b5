const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { cliPath, folderWith, start, startNode } = require('../support/child.js');

const SEED = Number(process.env.SEED ?? 1);
const CODES = ['EMFILE', 'ENOENT', 'EPIPE', 'throw'];
const INJECTOR = require.resolve('../support/inject-fault.js');

const FILES = {
  'app.js': `const { writeSync } = require('fs');
writeSync(1, 'start\\n');
process.on('exit', (code) => writeSync(1, 'exit ' + code + '\\n'));
setTimeout(() => {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 80);
  setTimeout(() => { writeSync(2, 'mine\\n'); process.exitCode = 6; }, 100);
}, 50);
//# sourceMappingURL=app.js.map`,
  'app.js.map': JSON.stringify({ version: 3, sources: ['app.ts'], names: [], mappings: ';;;;AAAA' }),
};

// Under `run`, the command's own output is not the host's, and its preload comes first unless this one is put before it.
const HOST = `exec "$0" $FLAGS app.js >stdout 2>stderr`;
const MODES = {
  plain: ['sh', '-c', HOST, process.execPath],
  register: [
    'sh',
    '-c',
    `export LOOPSCOPE_PORT=0 FLAGS='-r loopscope/register' NODE_OPTIONS="$FIRST"; ${HOST}`,
    process.execPath,
  ],
  run: [
    process.execPath,
    cliPath,
    'run',
    '--',
    'sh',
    '-c',
    `export NODE_OPTIONS="$FIRST $NODE_OPTIONS"; (${HOST}); echo $? >code`,
    process.execPath,
  ],
};

async function outcome(mode, fault) {
  const cwd = folderWith({ ...FILES, notes: '' });
  const read = (name) => fs.readFileSync(path.join(cwd, name), 'utf8');
  const env = {
    FIRST: `-r "${INJECTOR}"`,
    FAULT: JSON.stringify({ ...fault, notes: path.join(cwd, 'notes') }),
  };
  const { code } = await start(MODES[mode][0], MODES[mode].slice(1), { cwd, env }).ended;
  const lines = read('stderr').split('\n');
  const isOurs = (line) => /^(\{"level".*"name":"loopscope"|loopscope: )/.test(line);
  return {
    host: [
      mode === 'run' ? Number(read('code')) : code,
      read('stdout'),
      lines.filter((line) => !isOurs(line)),
    ],
    warnings: lines.filter((line) => line.includes('"type":"warning"')),
    touched: read('notes').split('\n').filter(Boolean),
  };
}

describe('a failure wherever the agent touches the outside', () => {
  before(function () {
    if (process.platform === 'win32') this.skip();
  });

  for (const mode of ['register', 'run']) {
    it(`changes neither the host's output nor its exit code under ${mode} (SEED=${SEED})`, async function () {
      this.timeout(300_000);
      let state = SEED;
      const random = (below) => {
        state = (state * 48_271) % 2_147_483_647;
        return state % below;
      };
      const plain = await outcome('plain', {});
      const { touched, host } = await outcome(mode, {});
      assert.deepEqual(host, plain.host);
      const points = [...new Set(touched)].sort();
      assert.ok(points.length >= (mode === 'run' ? 5 : 15), `only ${points}`);
      for (const point of points) {
        const calls = touched.filter((each) => each === point).length;
        const faults = CODES.map((code, index) => ({
          point,
          code,
          from: index === 0 ? 1 : 1 + random(calls),
        }));
        const outcomes = await Promise.all(faults.map((fault) => outcome(mode, fault)));
        assert.ok(outcomes[0].touched.length > 0, `${point} never failed`);
        outcomes.forEach(({ host, warnings }, index) => {
          assert.deepEqual(host, plain.host, JSON.stringify(faults[index]));
          assert.ok(warnings.length <= 1, `${JSON.stringify(faults[index])}: ${warnings}`);
        });
      }
    });
  }

  it('changes nothing however few descriptors there are at the start', async () => {
    // The program opens no file, since it cannot have the descriptors that the agent holds.
    const cwd = folderWith({ 'empty.js': '' });
    const under = async (limit, flags) => {
      const command = `ulimit -n ${limit}; exec "$0" ${flags} -e "$SOURCE"`;
      const { code, stdout } = await start('sh', ['-c', command, process.execPath], {
        cwd,
        env: { LOOPSCOPE_PORT: '0', SOURCE: FILES['app.js'] },
      }).ended;
      return [code, stdout];
    };
    let compared = 0;
    for (let limit = 16; limit <= 36; limit++) {
      const [plain, registered] = await Promise.all([
        under(limit, '-r ./empty.js'),
        under(limit, '-r loopscope/register'),
      ]);
      if (plain[0] !== 6) continue;
      assert.deepEqual(registered, plain, `with ${limit}`);
      compared++;
    }
    assert.ok(compared > 5);
  });

  it('changes nothing when the reader of stderr has gone', async () => {
    const cwd = folderWith({ ...FILES, 'app.js': FILES['app.js'].replace("writeSync(2, 'mine\\n');", '') });
    const { child, ended } = startNode(['-r', 'loopscope/register', 'app.js'], { cwd });
    child.stderr.destroy();
    const { code, stdout } = await ended;
    assert.deepEqual([code, stdout], [6, 'start\nexit 6\n']);
  });
});
