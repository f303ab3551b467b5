// Bundles tsc's output in build-lib/ into dist/, so that a program reads one file for each entry point,
// and none after start-up. Packages from npm are bundled too: nothing has to be resolved at run time.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { dirname, join, posix, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Files that are started by path. `distFile(name)` in lib/paths.ts finds them. */
const STARTED_BY_PATH = [
  'agent/attach.js',
  'agent/preload.js',
  'bench/child.js',
  'bench/race.js',
  'cli/main.js',
  'explain/trace.js',
];

/** The collector's thread is given this as text, so it must need no other file. */
const COLLECTOR = 'collector/register/main.js';

/** These hold state. They and all that they import live in index.js, where the other bundles find them. */
const STATEFUL = /^(index\.js|paths\.js|monitor\/.*|exporters\/stall-channel\.js)$/;

const root = fileURLToPath(new URL('..', import.meta.url));
const compiled = join(root, 'build-lib');
const dist = join(root, 'dist');
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const SHARED_MODULES = `Symbol.for('loopscope.modules')`;

const moduleName = (file) => relative(compiled, resolve(root, file)).replaceAll(sep, '/');

/** In an ES module made by esbuild, `require` throws. Without it the package loads there and says what to change. */
const builtinsFromProcess = {
  name: 'builtins',
  setup(bundler) {
    const filter = new RegExp(`^(node:.*|${builtinModules.join('|')})$`);
    bundler.onResolve({ filter }, ({ path, namespace }) =>
      namespace === 'builtin' ? { path, external: true } : { path, namespace: 'builtin' },
    );
    // A Node too old for getBuiltinModule must still get as far as being told so.
    bundler.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = process.getBuiltinModule?.('${path}') ?? require('${path}');`,
    }));
  },
};

/** Has index.js offer the modules under a symbol. Each is run when it is first asked for. */
const offering = (names) => ({
  name: 'offering',
  setup(bundler) {
    const loaders = [...names].map((name) => `'${name}': () => require('./${name}')`);
    bundler.onLoad({ filter: /build-lib[\\/]index\.js$/ }, ({ path }) => ({
      contents: `${readFileSync(path, 'utf8')}
        Object.defineProperty(exports, ${SHARED_MODULES}, { value: { ${loaders} } });`,
    }));
  },
});

/** Has `entry` take the shared modules from index.js, and notes them in `borrowed`. */
const borrowing = (entry, shared, borrowed) => ({
  name: 'borrowing',
  setup(bundler) {
    const index = `./${posix.relative(posix.dirname(entry), 'index.js')}`;
    bundler.onResolve({ filter: /^\./ }, ({ path, importer, namespace, kind }) => {
      if (kind === 'entry-point') return;
      const name = moduleName(resolve(dirname(importer), path));
      if (namespace === 'shared' || name === 'index.js') return { path: index, external: true };
      if (shared.has(name)) return { path: name, namespace: 'shared' };
    });
    bundler.onLoad({ filter: /./, namespace: 'shared' }, ({ path }) => {
      borrowed.add(path);
      return { contents: `module.exports = require('${index}')[${SHARED_MODULES}]['${path}']();` };
    });
  },
});

function licenceOf(folder) {
  const read = (file) => readFileSync(join(root, folder, file), 'utf8');
  const { name, version } = JSON.parse(read('package.json'));
  const licence = readdirSync(join(root, folder)).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${read(licence).trim()}`;
}

/** Writes a bundle, with the licence of every package that went into it. */
async function bundle(options) {
  const common = { absWorkingDir: root, bundle: true, metafile: true, legalComments: 'none' };
  const { outputs } = (await build({ ...common, ...options })).metafile;
  const [script, { inputs }] = Object.entries(outputs).find(([file]) => file.endsWith('.js'));
  const packages = new Set(
    Object.keys(inputs).flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
  );
  if (packages.size === 0) return;
  const licences = [...packages].sort().map(licenceOf).join('\n\n----\n\n');
  const text = `${readFileSync(join(root, script), 'utf8')}/*! Bundled in this file:\n\n${licences}\n*/\n`;
  // An HTML parser drops carriage returns, and the page's script would then not match its hash.
  writeFileSync(join(root, script), text.replaceAll('\r', ''));
}

const forNode = { platform: 'node', external: Object.keys(manifest.peerDependencies) };

const bundleForNode = (entry, plugin, options) =>
  bundle({
    ...forNode,
    entryPoints: [join(compiled, entry)],
    outfile: join(dist, entry),
    plugins: [builtinsFromProcess, plugin],
    // V8 scans every byte at start-up. Names stay, and lines are short, for stack traces.
    minifyWhitespace: true,
    lineLimit: 120,
    ...options,
  });

async function importedBy(names) {
  const entryPoints = names.map((name) => join(compiled, name));
  const options = { absWorkingDir: root, bundle: true, metafile: true, write: false, outdir: dist };
  const { metafile } = await build({ ...forNode, ...options, entryPoints, packages: 'external' });
  return new Set(Object.keys(metafile.inputs).map(moduleName));
}

/** In a bundle these would mean the bundle's place, not the module's. */
function refuseRelativePaths(names) {
  const code = (name) => readFileSync(join(compiled, name), 'utf8');
  const wrong = names.filter(
    (name) => name !== 'paths.js' && /__dirname|require\.resolve\('\./.test(code(name)),
  );
  if (wrong.length > 0)
    throw new Error(
      `${wrong}: find files with distFile() of lib/paths.ts, and list scripts in STARTED_BY_PATH`,
    );
}

const modules = readdirSync(join(root, 'lib'), { recursive: true })
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => /(?<!\.d)\.ts$/.test(file) && !file.startsWith('report/page/'))
  .map((file) => file.replace(/ts$/, 'js'));
refuseRelativePaths(modules);
for (const file of readdirSync(dist, { recursive: true })) if (file.endsWith('.js')) rmSync(join(dist, file));

const shared = await importedBy(modules.filter((name) => STATEFUL.test(name)));
const borrowed = new Set();
const subpaths = Object.values(manifest.exports)
  .flatMap((target) => target.default?.replace('./dist/', '') ?? [])
  .filter((entry) => entry !== 'index.js');

await Promise.all([
  ...[...subpaths, ...STARTED_BY_PATH].map((entry) =>
    bundleForNode(entry, borrowing(entry, shared, borrowed)),
  ),
  bundleForNode(COLLECTOR, undefined, {
    plugins: [builtinsFromProcess],
    // For lib/paths.ts.
    banner: { js: '((__dirname, exports) => {' },
    footer: { js: `})(require('node:worker_threads').workerData.codeDirectory, {});` },
  }),
  bundle({
    entryPoints: ['lib/report/page/main.ts'],
    outdir: 'dist/report/page',
    minify: true,
    target: ['chrome123', 'firefox120', 'safari17.5'],
  }),
]);
// The banner is for lib/monitor/bundled.ts. The footer never runs: from it, file tracers such as the one of
// Next.js and Vercel learn what to deploy.
const traced = ['../prebuilds', '../build/Release/loopscope.node', COLLECTOR, ...STARTED_BY_PATH];
await bundleForNode('index.js', offering([...borrowed].sort()), {
  banner: { js: `'use strict';\nconst indexModule = module;` },
  footer: { js: `() => { ${traced.map((file) => `__dirname + '/${file}';`).join(' ')} };` },
});

// What `loopscope build` needs besides native/. At the package's top, binding.gyp would count as an install script.
const addon = join(dist, 'addon');
rmSync(addon, { recursive: true, force: true });
cpSync(join(root, 'binding.gyp'), join(addon, 'binding.gyp'));
cpSync(join(root, 'node_modules/node-addon-api'), join(addon, 'node-addon-api'), {
  recursive: true,
  filter: (file) => /(node-addon-api|\.h|LICENSE\.md)$/.test(file),
});
