const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const esbuild = require('esbuild');
const { originalFrame } = require('../build-lib/analysis/source-maps.js');
const { folderWith, inChild, root } = require('./support/child.js');
const { withStacks } = require('./support/stall-kit.js');

const SOURCE = `interface Lock {
  cell: Int32Array;
}

function waitForLock({ cell }: Lock): string {
  return Atomics.wait(cell, 0, 0, 120);
}

export const lock: Lock = { cell: new Int32Array(new SharedArrayBuffer(4)) };
export const steps = [waitForLock];
`;
const ODD_FOLDER = 'mes données #1 100%';

/** `file` is the TypeScript source, in a folder with an awkward name. */
function project(source = SOURCE) {
  const folder = path.join(folderWith({ [`${ODD_FOLDER}/src/verrou é.ts`]: source }), ODD_FOLDER);
  return { folder, file: path.join(folder, 'src/verrou é.ts'), out: path.join(folder, 'out/verrou é.js') };
}

function bundle({ file, out }, options) {
  esbuild.buildSync({ entryPoints: [file], outfile: out, bundle: true, platform: 'node', ...options });
}

function compile({ folder, file }, ...flags) {
  const tsc = path.join(root, 'node_modules/typescript/bin/tsc');
  const common = ['--noCheck', '--module', 'commonjs', '--target', 'es2022', '--outDir', 'out'];
  execFileSync(process.execPath, [tsc, ...common, ...flags, file], { cwd: folder });
}

async function culpritIn(script, flags) {
  const { culprit } = await inChild(
    async ({ dependency, input }) => {
      const { steps, lock } = input.startsWith('file:') ? await import(input) : require(input);
      return dependency('./stall-kit.js').stallOf(steps[0].bind(null, lock));
    },
    { input: script, flags },
  );
  return culprit;
}

const original = (file) => ({ function: 'waitForLock', file, line: 6, column: 18 });

withStacks('a stall in compiled TypeScript names the original function, file and line', () => {
  const builds = {
    'tsc, with a separate map': (paths) => compile(paths, '--sourceMap'),
    'tsc, with an inline map': (paths) => compile(paths, '--inlineSourceMap'),
    'esbuild, minified, with a separate map': (paths) => bundle(paths, { sourcemap: true, minify: true }),
    'esbuild, with an inline map': (paths) => bundle(paths, { sourcemap: 'inline' }),
  };
  for (const [name, build] of Object.entries(builds)) {
    it(`from ${name}`, async () => {
      const paths = project(`\ufeff${SOURCE.replaceAll('\n', '\r\n')}`);
      build(paths);
      assert.deepEqual(await culpritIn(paths.out), original(paths.file));
    });
  }

  it('from an ES module, under --enable-source-maps', async () => {
    const paths = project();
    const out = paths.out.replace(/js$/, 'mjs');
    bundle({ ...paths, out }, { sourcemap: true, minify: true, format: 'esm' });
    assert.deepEqual(
      await culpritIn(pathToFileURL(out).href, ['--enable-source-maps']),
      original(paths.file),
    );
  });

  it('from tsx', async () => {
    const file = path.join(folderWith({ 'mes données/verrou.ts': SOURCE }), 'mes données/verrou.ts');
    assert.deepEqual(await culpritIn(file, ['--require', require.resolve('tsx/cjs')]), original(file));
  });
});

describe('a frame in a bundle', () => {
  function frameAfter(change) {
    const paths = project();
    bundle(paths, { sourcemap: true });
    const lines = fs.readFileSync(paths.out, 'utf8').split('\n');
    const line = lines.findIndex((text) => text.includes('Atomics.wait'));
    const frame = {
      function: 'waitForLock',
      file: paths.out,
      line: line + 1,
      column: lines[line].indexOf('wait(') + 1,
    };
    change({ script: paths.out, map: `${paths.out}.map` });
    return { generated: frame, source: paths.file, resolved: originalFrame(frame) };
  }
  const edit = (file, change) => fs.writeFileSync(file, change(fs.readFileSync(file, 'utf8')));
  const editMap =
    (change) =>
    ({ map }) =>
      edit(map, (text) => JSON.stringify(change(JSON.parse(text))));

  const harmless = {
    'the map begins with a BOM': ({ map }) => edit(map, (text) => `\ufeff${text}`),
    'the script has a BOM and CRLF': ({ script }) =>
      edit(script, (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`),
    'the map has a sourceRoot': editMap((map) => ({
      ...map,
      sourceRoot: '../src',
      sources: ['verrou é.ts'],
    })),
    'the map is an index of sections': editMap((map) => ({
      version: 3,
      sections: [{ offset: { line: 0, column: 0 }, map }],
    })),
    'the map is inline without base64': ({ script, map }) =>
      edit(script, (text) =>
        text.replace(
          /URL=.*/,
          () => `URL=data:application/json,${encodeURIComponent(fs.readFileSync(map, 'utf8'))}`,
        ),
      ),
  };
  for (const [name, change] of Object.entries(harmless)) {
    it(`is mapped when ${name}`, () => {
      const { resolved, source } = frameAfter(change);
      assert.deepEqual(resolved, original(source));
    });
  }

  const broken = {
    missing: ({ map }) => fs.rmSync(map),
    'cut short': ({ map }) => edit(map, (text) => text.slice(0, 100)),
    null: editMap(() => null),
    'without mappings': editMap((map) => ({ ...map, mappings: undefined })),
    'full of nonsense': editMap((map) => ({ ...map, mappings: '!? é'.repeat(50) })),
    'without sources': editMap((map) => ({ ...map, sources: [] })),
    'naming a number as its source': editMap((map) => ({ ...map, sources: [7] })),
    'naming an impossible URL': editMap((map) => ({ ...map, sourceRoot: 'http://[' })),
    'naming an opaque root': editMap((map) => ({ ...map, sourceRoot: 'webpack:app' })),
    'a directory': ({ map }) => [fs.rmSync(map), fs.mkdirSync(map)],
  };
  for (const [name, change] of Object.entries(broken)) {
    it(`keeps its generated position when the map is ${name}`, () => {
      const { resolved, generated } = frameAfter(change);
      assert.deepEqual(resolved, generated);
    });
  }

  it('reads its map only once', () => {
    const { generated, source } = frameAfter(() => {});
    fs.rmSync(`${generated.file}.map`);
    assert.equal(originalFrame({ ...generated, column: generated.column - 1 }).file, source);
  });
});
