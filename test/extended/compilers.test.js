// Tools that compile in memory or bundle: a stall must name the line that the user wrote.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { promisify } = require('node:util');
const webpack = promisify(require('webpack'));
const { folderWith, startNode } = require('../support/child.js');
const { withStacks } = require('../support/stall-kit.js');

const TYPESCRIPT = `interface Lock {
  cell: Int32Array;
}

// Compilers drop the lines above, and add lines of their own.
export function waitForLock(): string {
  const lock: Lock = { cell: new Int32Array(new SharedArrayBuffer(4)) };

  return Atomics.wait(lock.cell, 0, 0, 150);
}
`;
const JAVASCRIPT = TYPESCRIPT.replace(/^interface[^}]*}/, '\n\n').replace(/: (string|Lock)/g, '');
const FIRST_LINE = `export const waitForLock = () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 150);\n`;

const REPORT = `const { stallOf } = require(${JSON.stringify(require.resolve('../support/stall-kit.js'))});
module.exports = async (block) =>
  require('node:fs').writeFileSync('culprit.json', JSON.stringify((await stallOf(block)).culprit));
`;
const TSCONFIG = JSON.stringify({
  compilerOptions: { module: 'commonjs', target: 'es2022', sourceMap: true },
});

const tool = (name) => path.join(__dirname, 'node_modules', name);

async function assertBlamed(cwd, args, name, { hasColumns = true } = {}) {
  const { code, stdout, stderr } = await startNode(args, { cwd }).ended;
  assert.equal(code, 0, stdout + stderr);
  const file = path.join(cwd, name);
  const lines = fs.readFileSync(file, 'utf8').split('\n');
  const line = lines.findIndex((text) => text.includes('Atomics.wait'));
  const culprit = JSON.parse(fs.readFileSync(path.join(cwd, 'culprit.json'), 'utf8'));
  assert.deepEqual(culprit, {
    function: 'waitForLock',
    file,
    line: line + 1,
    column: hasColumns ? lines[line].indexOf('wait(') + 1 : culprit?.column,
  });
}

withStacks('a stall names the original function, file, line and column', () => {
  const loaders = {
    'ts-node': ['--require', require.resolve('ts-node/register/transpile-only')],
    '@swc-node/register': ['--require', require.resolve('@swc-node/register')],
    tsx: ['--require', require.resolve('tsx/cjs')],
  };
  for (const [name, flags] of Object.entries(loaders)) {
    it(`under ${name}`, async () => {
      const cwd = folderWith({
        'tsconfig.json': TSCONFIG,
        'report.cjs': REPORT,
        'src/lock.ts': TYPESCRIPT,
        'main.cjs': `require('./report.cjs')(require('./src/lock.ts').waitForLock);`,
      });
      await assertBlamed(cwd, [...flags, 'main.cjs'], 'src/lock.ts');
    });
  }

  it('under tsx, in an ES module', async () => {
    const cwd = folderWith({
      'report.cjs': REPORT,
      'src/lock.mts': TYPESCRIPT,
      'main.mjs': `import report from './report.cjs';
        import { waitForLock } from './src/lock.mts';
        report(waitForLock);`,
    });
    await assertBlamed(cwd, [require.resolve('tsx/cli'), 'main.mjs'], 'src/lock.mts');
  });

  // Test runners put a wrapper on a module's first line.
  for (const [place, source] of Object.entries({ 'in a function': JAVASCRIPT, 'on line 1': FIRST_LINE })) {
    it(`under Vitest, ${place}`, async () => {
      const cwd = folderWith({
        'report.cjs': REPORT,
        'src/lock.ts': source === JAVASCRIPT ? TYPESCRIPT : source,
        'lock.test.mjs': `import { createRequire } from 'node:module';
          import { waitForLock } from './src/lock.ts';
          test('blocks', () => createRequire(import.meta.url)('./report.cjs')(waitForLock));`,
      });
      await assertBlamed(cwd, [tool('vitest/vitest.mjs'), 'run', '--globals'], 'src/lock.ts');
    });

    it(`under Jest, ${place}`, async () => {
      const cwd = folderWith({
        'package.json': JSON.stringify({ jest: { transform: { 'src.lock\\.js$': tool('babel-jest') } } }),
        'report.cjs': REPORT,
        'src/lock.js': `${source.replace('export ', '')}module.exports = { waitForLock };\n`,
        'lock.test.js': `test('blocks', () => require('./report.cjs')(require('./src/lock.js').waitForLock));`,
      });
      await assertBlamed(cwd, [tool('jest/bin/jest.js'), '--no-cache'], 'src/lock.js');
    });
  }

  const builds = [
    { mode: 'production', devtool: 'source-map' },
    { mode: 'development', devtool: 'inline-source-map' },
    { mode: 'development', devtool: 'eval-source-map' },
  ];
  for (const { mode, devtool } of builds) {
    it(`in a ${mode} bundle by webpack, with ${devtool}`, async () => {
      const cwd = folderWith({
        'package.json': '{ "name": "@shop/app" }',
        'report.cjs': REPORT,
        'src/lock.js': JAVASCRIPT,
        // A second use keeps the minifier from making the function anonymous.
        'src/index.js': `import { waitForLock } from './lock.js';
          export const steps = [waitForLock, waitForLock];`,
        'main.cjs': `require('./report.cjs')(require('./dist/main.js').steps[0]);`,
      });
      const output = { path: path.join(cwd, 'dist'), library: { type: 'commonjs2' } };
      const stats = await webpack({ mode, devtool, context: cwd, target: 'node20', output });
      assert.deepEqual(stats.toJson().errors, []);
      // webpack's own maps do not have a segment for every token.
      await assertBlamed(cwd, ['main.cjs'], 'src/lock.js', { hasColumns: false });
    });
  }
});
