// Bundles lib/ into dist/, so that a program reads one file for each entry point,
// and none after start-up. Packages from npm are bundled too: nothing has to be resolved at run time.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { builtinModules, createRequire } from 'node:module';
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

/** The collector's process is given this as text, so it must need no other file. */
const COLLECTOR = 'collector/main.js';

/** These hold state. They and all that they import live in index.js, where the other bundles find them. */
const STATEFUL = /^(index\.js|paths\.js|monitor\/[^/]*|exporters\/stall-channel\.js)$/;

/** This holds state too, but few programs need it, so the other bundles require it as a file. */
const REQUESTS = 'monitor/requests/requests.js';

const root = fileURLToPath(new URL('..', import.meta.url));
const lib = join(root, 'lib');
const dist = join(root, 'dist');
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
const SHARED_MODULES = `Symbol.for('loopscope.modules')`;

/** A module is named as it is imported. */
const moduleName = (file) => relative(lib, resolve(root, file)).replaceAll(sep, '/').replace(/\.ts$/, '.js');
const sourceOf = (name) => join(lib, name.replace(/\.js$/, '.ts'));

/** An ES module with these members of an object. Those that nobody imports are left out of the bundle. */
const moduleOf = (object, names) =>
  [
    `const all = /* @__PURE__ */ (() => ${object})();`,
    'export default all;',
    ...names.map((name) => `export const ${name} = /* @__PURE__ */ (() => all.${name})();`),
  ].join('\n');

/** In an ES module made by esbuild, `require` throws. Without it the package loads there and says what to change. */
const builtinsFromProcess = {
  name: 'builtins',
  setup(bundler) {
    const filter = new RegExp(`^(node:.*|${builtinModules.join('|')})$`);
    bundler.onResolve({ filter }, ({ path, namespace, kind }) =>
      namespace === 'file' ? { path, namespace: kind } : { path, external: true },
    );
    // A Node too old for getBuiltinModule must still get as far as being told so.
    const load = (path) => `process.getBuiltinModule?.('${path}') ?? require('${path}')`;
    bundler.onLoad({ filter, namespace: 'require-call' }, ({ path }) => ({
      contents: `module.exports = ${load(path)};`,
    }));
    bundler.onLoad({ filter, namespace: 'import-statement' }, ({ path }) => ({
      contents: moduleOf(load(path), Object.keys(createRequire(root)(path))),
    }));
  },
};

/** Has index.js offer the modules under a symbol. */
const offering = (names, shared) => ({
  name: 'offering',
  setup(bundler) {
    const imports = names.map((name, index) => `import * as module${index} from './${name}';`);
    const offers = names.map(
      (name, index) =>
        `'${name}': () => ({ ${shared.get(name).map((each) => `${each}: module${index}.${each}`)} })`,
    );
    bundler.onResolve({ filter: /requests\/requests\.js$/ }, () => ({
      path: `./${REQUESTS}`,
      external: true,
    }));
    bundler.onLoad({ filter: /lib[\\/]index\.ts$/ }, ({ path }) => ({
      loader: 'ts',
      contents: `${readFileSync(path, 'utf8')} ${imports.join('')}
        Object.defineProperty(indexModule.exports, ${SHARED_MODULES}, { value: { ${offers} } });`,
    }));
  },
});

/** Has `entry` take the shared modules from index.js, and notes them in `borrowed`. */
const borrowing = (entry, shared, borrowed) => ({
  name: 'borrowing',
  setup(bundler) {
    const pathTo = (name) => `./${posix.relative(posix.dirname(entry), name)}`;
    bundler.onResolve({ filter: /^\./ }, ({ path, importer, namespace, kind }) => {
      if (kind === 'entry-point') return;
      const name = namespace === 'shared' ? 'index.js' : moduleName(resolve(dirname(importer), path));
      if (name === 'index.js' || name === REQUESTS) return { path: pathTo(name), external: true };
      if (shared.has(name)) return { path: name, namespace: 'shared' };
    });
    bundler.onLoad({ filter: /./, namespace: 'shared' }, ({ path }) => {
      borrowed.add(path);
      const object = `require('${pathTo('index.js')}')[${SHARED_MODULES}]['${path}']()`;
      return { contents: moduleOf(object, shared.get(path)) };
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

const forNode = {
  platform: 'node',
  target: 'node20',
  external: Object.keys(manifest.peerDependencies),
};

const bundleForNode = (entry, plugin, options) =>
  bundle({
    ...forNode,
    entryPoints: [sourceOf(entry)],
    outfile: join(dist, entry),
    plugins: [builtinsFromProcess, plugin],
    // V8 scans every byte at start-up. Names stay, and lines are short, for stack traces.
    minifyWhitespace: true,
    minifySyntax: true,
    lineLimit: 120,
    ...options,
  });

/** The names that each of these modules exports, and each that they lead to. */
async function exportsOf(names) {
  const options = { absWorkingDir: root, metafile: true, write: false, outdir: dist, format: 'esm' };
  const { inputs } = (
    await build({ ...options, entryPoints: names.map(sourceOf), bundle: true, packages: 'external' })
  ).metafile;
  const { outputs } = (await build({ ...options, entryPoints: Object.keys(inputs), logLevel: 'error' }))
    .metafile;
  return new Map(Object.values(outputs).map(({ entryPoint, exports }) => [moduleName(entryPoint), exports]));
}

/** In a bundle these would mean the bundle's place, not the module's. */
function refuseRelativePaths(names) {
  const code = (name) => readFileSync(sourceOf(name), 'utf8');
  const wrong = names.filter(
    (name) => name !== 'paths.js' && /__dirname|require\.resolve\('\./.test(code(name)),
  );
  if (wrong.length > 0)
    throw new Error(
      `${wrong}: find files with distFile() of lib/paths.ts, and list scripts in STARTED_BY_PATH`,
    );
}

const modules = readdirSync(lib, { recursive: true })
  .map((file) => file.replaceAll(sep, '/'))
  .filter((file) => /(?<!\.d)\.ts$/.test(file) && !file.startsWith('report/page/'))
  .map((file) => file.replace(/ts$/, 'js'));
refuseRelativePaths(modules);
for (const file of readdirSync(dist, { recursive: true })) if (file.endsWith('.js')) rmSync(join(dist, file));

const shared = await exportsOf(modules.filter((name) => STATEFUL.test(name)));
const borrowed = new Set();
const subpaths = Object.values(manifest.exports)
  .flatMap((target) => target.default?.replace('./dist/', '') ?? [])
  .filter((entry) => entry !== 'index.js');

await Promise.all([
  ...[...subpaths, ...STARTED_BY_PATH, REQUESTS].map((entry) =>
    bundleForNode(entry, borrowing(entry, shared, borrowed)),
  ),
  bundleForNode(COLLECTOR, undefined, {
    plugins: [builtinsFromProcess],
    // For lib/paths.ts.
    banner: { js: '((__dirname, module) => {' },
    footer: { js: `})(JSON.parse(process.env.LOOPSCOPE_COLLECTOR).codeDirectory, {});` },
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
await bundleForNode('index.js', offering([...borrowed].sort(), shared), {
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
