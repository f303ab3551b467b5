const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const { Session } = require('node:inspector');
const { SourceMap } = require('node:module');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const vm = require('node:vm');
const esbuild = require('esbuild');
const fc = require('fast-check');
const { originalFrame, originalFrameLater } = require('../support/source-maps.js');
const { folderWith, inChild, root, startNode } = require('../support/child.js');
const { withStacks } = require('../support/stall-kit.js');
const { isLinux, onLinux } = require('../support/systems.js');

const SOURCE = `interface Lock {
  cell: Int32Array;
}

function waitForLock({ cell }: Lock): string {
  return Atomics.wait(cell, 0, 0, 120);
}

export const lock: Lock = { cell: new Int32Array(new SharedArrayBuffer(4)) };
export const steps = [waitForLock];
`;
const MB = 1024 * 1024;
const MODULE = require.resolve('../support/source-maps.js');
const ODD_FOLDER = 'mes données #1 100%';

function vlq(number) {
  const digits = 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/';
  const encode = (rest) => (rest < 32 ? digits[rest] : digits[32 + (rest % 32)] + encode(rest >>> 5));
  return encode(Math.abs(number) * 2 + (number < 0));
}

const dataUrl = (map) =>
  `data:application/json;base64,${Buffer.from(JSON.stringify(map)).toString('base64')}`;
const frameAt = (file, line = 1, column = 1) => ({ function: '', file, line, column });
/** Sends the start of the script to `line` of `source`. */
const mapTo = (source, line) => ({ version: 3, sources: [source], mappings: `AA${vlq(line - 1)}A` });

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

/** A minified name is found from where its function starts, which an interrupt does not say. */
function assertOriginal(culprit, file, isMinified) {
  const staysMinified = isMinified && !isLinux;
  assert.deepEqual(culprit, { ...original(file), ...(staysMinified && { function: culprit.function[0] }) });
}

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
      assertOriginal(await culpritIn(paths.out), paths.file, name.includes('minified'));
    });
  }

  it('from an ES module, under --enable-source-maps', async () => {
    const paths = project();
    const out = paths.out.replace(/js$/, 'mjs');
    bundle({ ...paths, out }, { sourcemap: true, minify: true, format: 'esm' });
    assertOriginal(await culpritIn(pathToFileURL(out).href, ['--enable-source-maps']), paths.file, true);
  });

  it('from tsx', async () => {
    const file = path.join(folderWith({ 'mes données/verrou.ts': SOURCE }), 'mes données/verrou.ts');
    assert.deepEqual(await culpritIn(file, ['--require', require.resolve('tsx/cjs')]), original(file));
  });
});

onLinux(describe)('an inline map', () => {
  it('comes with a later stall if the first has over 4 MB of others', async () => {
    const mapped = await inChild(async ({ dependency, monitor }) => {
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const nested = [1, 2, 3, 4, 5, 6].reduce(
        (inner, name) => dependency('./source-maps.js').withLargeInlineMap(name, '(f) => () => f()')(inner),
        () => Atomics.wait(cell, 0, 0, 100),
      );
      monitor({ stallThreshold: 10 }).on('stall', () => {});
      const count = async () => {
        const { stack } = await dependency('./stall-kit.js').stallOf(nested);
        return stack.filter(({ file }) => file.endsWith('.ts')).length;
      };
      return [await count(), await count()];
    });
    assert.deepEqual(mapped, [4, 6]);
  });

  it('is read and sent again once more than 16 MB of others have pushed it out', async () => {
    const lines = await inChild(async ({ dependency }) => {
      const { stallOf } = dependency('./stall-kit.js');
      const cell = new Int32Array(new SharedArrayBuffer(4));
      const compile = (name) => {
        const wait = dependency('./source-maps.js').withLargeInlineMap(
          name,
          '(cell, ms) => Atomics.wait(cell, 0, 0, ms)',
        );
        return (ms) => stallOf(() => wait(cell, ms));
      };
      // It keeps the sampler, and what that knows of scripts, from one stall to the next.
      require('loopscope')
        .monitor({ stallThreshold: 10 })
        .on('stall', () => {});
      const first = compile('first');
      (await first(120)).kind;
      for (let count = 0; count < 24; count++) (await compile(count)(30)).kind;
      const lines = [];
      for (let count = 0; count < 3; count++) lines.push((await first(120)).culprit.line);
      return lines;
    });
    assert.deepEqual([lines[0], lines[2]], [1, 5]);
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
    'a section has a sourceRoot': editMap((map) => ({
      version: 3,
      sections: [
        { offset: { line: 0, column: 0 }, map: { ...map, sourceRoot: '../src/', sources: ['verrou é.ts'] } },
      ],
    })),
    'the source is a webpack URL': editMap((map) => ({
      ...map,
      sources: ['webpack://app/./src/verrou é.ts'],
    })),
    'the source is a webpack URL with a scope and a query': editMap((map) => ({
      ...map,
      sources: ['webpack://@shop/app/./src/verrou é.ts?5f2a'],
    })),
    'the sourceRoot is a webpack URL': editMap((map) => ({
      ...map,
      sourceRoot: 'webpack:///',
      sources: ['./src/verrou é.ts'],
    })),
    'the map is indented, with CRLF, escapes and nulls': ({ map }) =>
      edit(map, (text) =>
        JSON.stringify({ ...JSON.parse(text), sourceRoot: null, sections: null }, null, '\t')
          .replaceAll('\n', '\r\n')
          .replaceAll('/', '\\/')
          .replaceAll('é', '\\u00e9'),
      ),
    'the map begins with a guard against being run': ({ map }) => edit(map, (text) => `)]}'\n${text}`),
    'the link is a block comment that another comment follows': ({ script }) =>
      edit(script, (text) => text.replace(/\/\/(# sourceMappingURL=.*)/, '/*$1 */\n//# debugId=1')),
    'the map is long and inline without base64': ({ script, map }) =>
      edit(script, (text) => {
        const json = fs.readFileSync(map, 'utf8').replace('{', `{"padding":"${'é,a'.repeat(9000)}",`);
        return text.replace(/URL=.*/, () => `URL=data:application/json,${encodeURIComponent(json)}`);
      }),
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
    'pointing before the start of its source': editMap((map) => ({
      ...map,
      mappings: `AA${vlq(-99)}A,${map.mappings}`,
    })),
    'larger than 64 MB': ({ map }) => fs.truncateSync(map, 64 * MB + 1),
    'a directory': ({ map }) => [fs.rmSync(map), fs.mkdirSync(map)],
  };
  const failures = { missing: 'missing', 'larger than 64 MB': 'too large', 'a directory': 'unreadable' };
  for (const [name, change] of Object.entries(broken)) {
    it(`keeps its generated position, and says why, when the map is ${name}`, () => {
      const { resolved, generated } = frameAfter(change);
      assert.deepEqual(resolved, { ...generated, mapFailure: failures[name] ?? 'broken' });
    });
  }

  it('has no map, and so no failure, if one is named only in a string or the script is gone', () => {
    const inString = ({ script }) => edit(script, (text) => `${text.replace('//#', 'x = `//#')}\`;\n`);
    for (const change of [inString, ({ script }) => fs.rmSync(script)]) {
      const { resolved, generated } = frameAfter(change);
      assert.deepEqual(resolved, generated);
    }
  });

  it('reads its map only once', () => {
    const { generated, source } = frameAfter(() => {});
    fs.rmSync(`${generated.file}.map`);
    assert.equal(originalFrame({ ...generated, column: generated.column - 1 }).file, source);
  });
});

describe('the map URL that V8 gives for a script', () => {
  const onDisk = () => {
    const folder = folderWith({
      'a.js': 'work();\n//# sourceMappingURL=a.js.map',
      'a.js.map': JSON.stringify(mapTo('disk.ts', 3)),
      'maps/b.map': JSON.stringify(mapTo('b.ts', 4)),
    });
    return { url: path.join(folder, 'a.js'), at: (name, line) => frameAt(path.join(folder, name), line) };
  };

  it('counts for more than the file, and separately for two scripts of one name', () => {
    const { url, at } = onDisk();
    const mapped = (sourceMapUrl) => originalFrame(frameAt(url), { url, sourceMapUrl });
    assert.deepEqual(mapped(dataUrl(mapTo('first.ts', 7))), at('first.ts', 7));
    assert.deepEqual(mapped(dataUrl(mapTo('second.ts', 9))), at('second.ts', 9));
    assert.deepEqual(mapped('maps/b.map'), at('maps/b.ts', 4));
    assert.deepEqual(mapped(''), at('a.js', 1));
    assert.deepEqual(mapped(undefined), at('disk.ts', 3));
  });

  it('needs no file on disk', () => {
    const { url, at } = onDisk();
    fs.rmSync(url);
    const script = { url: pathToFileURL(url).href, sourceMapUrl: dataUrl(mapTo('a.ts', 2)) };
    assert.deepEqual(originalFrame(frameAt(script.url), script), at('a.ts', 2));
  });

  it('is made up for by Node, if it is not known and a loader left the map there', async () => {
    const file = path.join(
      folderWith({ 'fail.ts': 'type A = 1;\n\nexport const fail = () =>\n  new Error();\n' }),
      'fail.ts',
    );
    const mapped = await inChild(
      ({ input: { module, file } }) => {
        const { fail } = require(file);
        Error.prepareStackTrace = (_, sites) => sites;
        const [site] = fail().stack;
        const frame = { function: '', file, line: site.getLineNumber(), column: site.getColumnNumber() };
        return require(module).originalFrame(frame);
      },
      { input: { module: MODULE, file }, flags: ['--require', require.resolve('tsx/cjs')] },
    );
    assert.deepEqual(mapped, frameAt(file, 4, 3));
  });

  it('keeps a webpack URL whose file is not deployed, and never takes the bundle for it', () => {
    const { url } = onDisk();
    const script = { url, sourceMapUrl: dataUrl(mapTo('webpack://app/./a.js', 2)) };
    assert.deepEqual(originalFrame(frameAt(url), script), frameAt('webpack://app/./a.js', 2));
  });
});

describe('the maps of several threads', () => {
  const { SampleReader } = require('../../build-lib/source-maps/sample-reader.js');
  const originalIn = (reader, script) =>
    reader.read({
      scripts: [{ id: 7, ...script }],
      frames: [['', 0, 1, 1, 0, 0]],
      stacks: [[0]],
      contexts: [],
      samples: [{ serial: 1, time: 0, weight: 1, state: 'running', stack: 0 }],
    })[0].stack[0].original;

  it('are asked for again when one is missing, and then serve every reader', () => {
    const folder = folderWith({});
    const script = { url: path.join(folder, 'a.js'), sourceMapId: folder };
    let asked = 0;
    const [first, second] = [1, 2].map(() => new SampleReader(() => asked++));
    assert.deepEqual(
      [originalIn(first, script), asked],
      [{ ...frameAt(script.url), mapFailure: 'unreadable' }, 1],
    );
    const sent = { ...script, sourceMapUrl: dataUrl(mapTo('a.ts', 6)) };
    assert.deepEqual(originalIn(first, sent), frameAt(path.join(folder, 'a.ts'), 6));
    const elsewhere = { ...script, url: path.join(folder, 'copy/a.js') };
    assert.deepEqual(originalIn(second, elsewhere), frameAt(path.join(folder, 'copy/a.ts'), 6));
    assert.equal(asked, 1);
  });

  it('are told apart when a later process has a rebuilt file', () => {
    const folder = folderWith({ 'a.map': JSON.stringify(mapTo('a.ts', 3)) });
    const script = { url: path.join(folder, 'a.js'), sourceMapUrl: 'a.map' };
    assert.equal(originalIn(new SampleReader(), script).line, 3);
    fs.writeFileSync(path.join(folder, 'a.map'), JSON.stringify(mapTo('a.ts', 400)));
    assert.equal(originalIn(new SampleReader(), script).line, 400);
  });

  it('are held and parsed once, if they are the same', async () => {
    const map = { ...mapTo('a.ts', 2), names: ['n'.repeat(700_000)] };
    const folder = folderWith({ 'a.map': JSON.stringify(map), url: dataUrl(map) });
    const { lines, bytes } = await inChild(
      ({ input: { module, folder } }) => {
        const { SampleReader } = require(module);
        const used = () => [gc(), gc(), process.memoryUsage()].map((m) => m?.heapUsed + m?.arrayBuffers)[2];
        const linesOfThread = () => {
          const url = `${folder}/a.js`;
          const inline = require('node:fs').readFileSync(`${folder}/url`, 'latin1');
          const [{ stack }] = new SampleReader().read({
            scripts: [
              { id: 1, url, sourceMapUrl: 'a.map' },
              { id: 2, url, sourceMapUrl: inline, sourceMapId: 'same' },
            ],
            frames: [0, 1].map((script) => ['', script, 1, 1, 0, 0]),
            stacks: [[0, 1]],
            contexts: [],
            samples: [{ stack: 0 }],
          });
          return stack.map(({ original }) => original.line);
        };
        linesOfThread();
        const before = used();
        return { lines: Array.from({ length: 10 }, linesOfThread).flat(), bytes: used() - before };
      },
      {
        input: { module: require.resolve('../../build-lib/source-maps/sample-reader.js'), folder },
        flags: ['--expose-gc'],
      },
    );
    assert.deepEqual(lines, Array(20).fill(2));
    assert.ok(bytes < 2 * MB, `${bytes} bytes for ten more threads`);
  });
});

describe('the name of a minified function', () => {
  /** The frame on entry to `work`, with the position that V8 gives the function. */
  function entryOf(work, file) {
    const session = new Session();
    session.connect();
    globalThis.inspected = work;
    let start;
    session.post('Runtime.evaluate', { expression: 'inspected' }, (_, { result: { objectId } }) =>
      session.post('Runtime.getProperties', { objectId }, (_, { internalProperties }) => {
        start = internalProperties.find(({ name }) => name === '[[FunctionLocation]]').value.value;
      }),
    );
    session.disconnect();
    delete globalThis.inspected;
    return { ...frameAt(file, start.lineNumber + 1, start.columnNumber + 1), function: work.name };
  }

  const definitions = {
    'function target(input) { return input; }': 'target',
    'async function* target(input) { yield input; }': 'target',
    'const target = (input) => input;': 'target',
    'const target = async (input, other) => input + other;': 'target',
    'const target = function (input) { return input; };': 'target',
    'const target = async function (input) { return input; };': 'target',
    'const target = function* (input) { yield input; };': 'target',
    'const target = { key: Math, m(input) { return input; } }.m;': 'm',
    'const { k: target } = { before, k: function (input) { return input; } };': 'k',
    'const [target] = [before, (input) => input].reverse();': '',
  };
  for (const [definition, expected] of Object.entries(definitions)) {
    it(`is "${expected}" for ${definition}`, () => {
      for (const options of [{ minify: true }, { minifyIdentifiers: true }]) {
        const source = `let before = Date.now(); ${definition} keep(target, target, before++);`;
        const { code, map } = esbuild.transformSync(source, {
          ...options,
          format: 'iife',
          sourcemap: true,
          sourcefile: 'a.ts',
        });
        const url = path.resolve('a.js');
        let frame;
        vm.compileFunction(code, ['keep'])((work) => {
          frame = entryOf(work, url);
        });
        assert.notEqual(frame.function, 'target');
        const script = { url, sourceMapUrl: dataUrl(JSON.parse(map)) };
        assert.equal(originalFrame(frame, script, frame).function, expected, code);
      }
    });
  }
});

describe('any map', () => {
  const SOURCES = ['a.ts', 'b "[,]" é.ts', 'c.ts'].map((name) => path.resolve(name));
  const url = path.resolve('generated.js');
  const segment = fc.tuple(fc.nat(3000), fc.nat(2), fc.nat(100_000), fc.nat(200));
  const line = fc.uniqueArray(segment, { selector: ([column]) => column, maxLength: 150, size: 'max' });
  const anyMap = fc
    .tuple(fc.array(fc.oneof(line, fc.constant([])), { minLength: 1, maxLength: 8 }), fc.boolean())
    .map(([lines, inOrder]) => {
      let last = [0, 0, 0, 0];
      const encode = (fields) => {
        const text = fields.map((value, index) => vlq(value - last[index])).join('');
        last = [...fields];
        return text;
      };
      const mappings = lines.map((segments) => {
        last[0] = 0;
        return (inOrder ? segments.toSorted((a, b) => a[0] - b[0]) : segments).map(encode).join();
      });
      return {
        version: 3,
        sourcesContent: ['"mappings":"\\', '}]'],
        sources: SOURCES,
        names: [],
        mappings: mappings.join(';'),
      };
    });
  const positions = fc.array(fc.tuple(fc.nat(8), fc.nat(3100)), { minLength: 40, maxLength: 40 });

  function byNode(map, line, column) {
    const entry = map.findEntry(line, column);
    return entry.generatedLine === line
      ? frameAt(entry.originalSource, entry.originalLine + 1, entry.originalColumn + 1)
      : undefined;
  }

  it("gives the positions that Node's decoder gives, at once and later", async () => {
    let mapped = 0;
    const agrees = async (map, places) => {
      const oracle = new SourceMap(map);
      const [script, twin] = [1, 2].map(() => ({ url, sourceMapUrl: dataUrl(map) }));
      for (const [line, column] of places) {
        const frame = frameAt(url, line + 1, column + 1);
        const expected = byNode(oracle, line, column);
        if (expected) mapped++;
        assert.deepEqual(originalFrame(frame, script), expected ?? frame);
        assert.deepEqual(await originalFrameLater(frame, twin), expected ?? frame);
      }
    };
    await fc.assert(fc.asyncProperty(anyMap, positions, agrees), { seed: 1, numRuns: 80 });
    assert.ok(mapped > 500, `${mapped} positions were mapped`);
  });

  it('gives the same positions as a section, moved by its offset', () => {
    const agrees = (first, second, shift, places) => {
      const sections = [
        { offset: { line: 1, column: 0 }, map: first },
        { map: second, offset: { column: shift, line: 20 } },
      ];
      const script = { url, sourceMapUrl: dataUrl({ version: 3, sections }) };
      for (const { offset, map } of sections) {
        const oracle = new SourceMap(map);
        for (const [line, column] of places) {
          const frame = frameAt(url, offset.line + line + 1, (line === 0 ? offset.column : 0) + column + 1);
          assert.deepEqual(originalFrame(frame, script), byNode(oracle, line, column) ?? frame);
        }
      }
    };
    fc.assert(fc.property(anyMap, anyMap, fc.nat(500), positions, agrees), { seed: 2, numRuns: 40 });
  });

  it('gives a position of at least 1:1, however it is damaged', () => {
    const damage = fc.array(fc.tuple(fc.nat(), fc.constantFrom(...'D/9g,;"\\[]{}'.split(''), '//////', '')), {
      minLength: 1,
      maxLength: 3,
    });
    const holds = (map, changes, places) => {
      const text = [...JSON.stringify(map)];
      for (const [index, replacement] of changes) text[index % text.length] = replacement;
      const script = { url, sourceMapUrl: `data:,${encodeURIComponent(text.join(''))}` };
      for (const [line, column] of places) {
        const frame = originalFrame(frameAt(url, line + 1, column + 1), script);
        assert.ok(frame.line >= 1 && frame.column >= 1 && frame.file, JSON.stringify(frame));
      }
    };
    fc.assert(fc.property(anyMap, damage, positions, holds), { seed: 3, numRuns: 200 });
  });
});

describe('mapping in a host', () => {
  const SMALL_HEAP = ['--expose-gc', '--max-old-space-size=128'];
  const SEGMENTS = 4_000_000;
  let large;
  before(() => {
    const map = {
      version: 3,
      sources: ['large.ts'],
      sourcesContent: ['say("so");\n'.repeat(500_000)],
      names: Array.from({ length: 300_000 }, (_, index) => `name${index}`),
      mappings: `AAAA${',CACA'.repeat(SEGMENTS)}`,
    };
    large = folderWith({
      'separate.js': '//# sourceMappingURL=large.map',
      'large.map': JSON.stringify(map),
      'inline.js': `work();\n//# sourceMappingURL=${dataUrl(map)}\n`,
    });
    assert.ok(fs.statSync(path.join(large, 'large.map')).size > 28 * MB);
  });
  const lastOf = (name) => frameAt(path.join(large, name), 1, SEGMENTS + 1);
  const lastOriginal = () => frameAt(path.join(large, 'large.ts'), SEGMENTS + 1);

  it('keeps under 1 MB of heap and bounded Buffers, through 30 MB maps and a thousand small ones', async () => {
    const { results, heap, buffers } = await inChild(
      ({ input: { module, frames, small } }) => {
        const { originalFrame } = require(module);
        // Without the machine code that V8 makes of the mapper, which does not depend on the maps.
        const memory = () => {
          const { arrayBuffers, heapUsed } = [gc(), gc(), process.memoryUsage()].at(-1);
          const { code_and_metadata_size: code } = require('node:v8').getHeapCodeStatistics();
          return { arrayBuffers, heapUsed: heapUsed - code };
        };
        memory();
        const before = memory();
        const results = [...frames, ...frames, frames[0]].map((frame) =>
          originalFrame(frame, { url: frame.file }),
        );
        const buffers = memory().arrayBuffers - before.arrayBuffers;
        for (let count = 0; count < 1000; count++) {
          const script = { url: frames[0].file, sourceMapUrl: small };
          for (let column = 1; column < 10; column++) originalFrame({ ...frames[0], column }, script);
        }
        return { results, buffers, heap: memory().heapUsed - before.heapUsed };
      },
      {
        input: {
          module: MODULE,
          frames: ['separate.js', 'inline.js'].map(lastOf),
          small: dataUrl(mapTo('a.ts', 1)),
        },
        flags: SMALL_HEAP,
      },
    );
    assert.deepEqual(results, Array(5).fill(lastOriginal()));
    assert.ok(heap < MB, `${heap} bytes of heap`);
    assert.ok(buffers <= 96 * MB, `${buffers} bytes of Buffers`);
  });

  it('leaves the loop free while many frames wait for a 30 MB map', async () => {
    const { results, turns } = await inChild(
      async ({ input: { module, frame } }) => {
        const { originalFrameLater } = require(module);
        const turns = [];
        let last = performance.now();
        let immediate = setImmediate(function measure() {
          const now = performance.now();
          if (now - last > 0.1) turns.push(now - last);
          last = now;
          immediate = setImmediate(measure);
        });
        const results = await Promise.all(Array.from({ length: 50 }, () => originalFrameLater(frame)));
        clearImmediate(immediate);
        return { results, turns: turns.sort((a, b) => a - b) };
      },
      { input: { module: MODULE, frame: lastOf('inline.js') }, flags: SMALL_HEAP },
    );
    assert.deepEqual(results, Array(50).fill(lastOriginal()));
    // A busy machine lengthens some turns, whatever runs in them.
    assert.ok(turns.length > 100, `${turns.length} slices`);
    assert.ok(turns[Math.floor(turns.length * 0.6)] < 1, turns.join());
  });

  it('gives V8 no cause for a collection at exit, which could deadlock Node', async () => {
    const { results, counted } = await inChild(
      ({ report, input: { module, frames } }) => {
        const { originalFrame } = require(module);
        const external = () => require('node:v8').getHeapStatistics().external_memory;
        process.on('exit', () => {
          const before = external();
          const results = frames.map((frame) => originalFrame(frame));
          report({ results, counted: external() - before });
        });
        process.exit();
      },
      { input: { module: MODULE, frames: ['separate.js', 'inline.js'].map(lastOf) } },
    );
    assert.deepEqual(results, Array(2).fill(lastOriginal()));
    assert.ok(counted < 10 * MB, `${counted} bytes`);
  });

  it('does not keep the process alive for a map', async () => {
    const program = `require(process.argv[1]).originalFrameLater(JSON.parse(process.argv[2])).then(console.log)`;
    const { code, stdout, stderr } = await startNode([
      '-e',
      program,
      MODULE,
      JSON.stringify(lastOf('separate.js')),
    ]).ended;
    assert.deepEqual({ code, stdout, stderr }, { code: 0, stdout: '', stderr: '' });
  });

  describe('on POSIX', () => {
    before(function () {
      if (process.platform === 'win32') this.skip();
    });
    const files = { 'a.js': '//# sourceMappingURL=a.map', 'a.map': JSON.stringify(mapTo('a.ts', 5)) };

    it('maps a frame again once descriptors have come back', async () => {
      const cwd = folderWith({
        ...files,
        'main.js': `const fs = require('node:fs');
          const { originalFrame, originalFrameLater } = require(${JSON.stringify(MODULE)});
          const frame = { function: '', file: require.resolve('./a.js'), line: 1, column: 1 };
          const lines = async () => [originalFrame(frame).line, (await originalFrameLater(frame)).line];
          const alive = setInterval(() => {}, 1000);
          const held = [];
          try { for (;;) held.push(fs.openSync(__filename)); } catch {}
          lines().then(async (without) => {
            for (const fd of held) fs.closeSync(fd);
            console.log(JSON.stringify([without, await lines()]));
            clearInterval(alive);
          });`,
      });
      const output = execFileSync('sh', ['-c', 'ulimit -n 64 && exec "$0" main.js', process.execPath], {
        cwd,
      });
      assert.deepEqual(JSON.parse(output), [
        [1, 1],
        [5, 5],
      ]);
    });

    it('neither waits for a FIFO nor lets it change how modules are resolved', async () => {
      const folder = folderWith({ 'a.js': files['a.js'], 'real/one.js': '', 'real/two.js': '' });
      execFileSync('mkfifo', [path.join(folder, 'a.map')]);
      fs.symlinkSync('real', path.join(folder, 'link'));
      const frame = frameAt(path.join(folder, 'a.js'));
      const result = await inChild(
        ({ input: { module, frame, folder } }) => {
          const { originalFrame } = require(module);
          require(`${folder}/real/one.js`);
          return [originalFrame(frame), require.resolve(`${folder}/link/two.js`)];
        },
        { input: { module: MODULE, frame, folder } },
      );
      assert.deepEqual(result, [{ ...frame, mapFailure: 'unreadable' }, path.join(folder, 'real/two.js')]);
    });
  });
});
