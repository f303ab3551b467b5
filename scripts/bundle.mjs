// Bundles lib/ into dist/, so that a program reads one file for each entry point,
// and none after start-up. Packages from npm are bundled too: nothing has to be resolved at run time.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { builtinModules, createRequire } from 'node:module';
import { join, posix, relative, resolve, sep } from 'node:path';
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

/** These hold none, so each bundle has a copy of what it uses, and index.js need not have all of them. */
const STATELESS = /^model\/(errors|format|frame|names|numbers|phases|record|span|usage)\.js$/;

/**
 * Compiling is most of a start, so these modules go into parts.js. index.js reads that as it loads,
 * since it could be gone later, and compiles each part when one of its exports is first read.
 */
const PARTS = {
  snapshots: /^model\/(bins|counters|delay|distribution|histogram|snapshot.*)\.js$/,
  stalls: /^(analysis\/|source-maps\/)/,
  contexts: /^monitor\/contexts\.js$/,
  requests: /^(monitor\/requests\/|model\/routes\.js)/,
  resources: /^(monitor\/resources\/|model\/(resources|census.*)\.js)/,
  waits: /^(monitor\/waits\/|model\/wait(-table)?\.js)/,
};
const partOf = (name) => Object.keys(PARTS).find((part) => PARTS[part].test(name));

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

/** The arguments by which index.js's `offer` finds a module. */
const addressOf = (name) => JSON.stringify([name, partOf(name) ?? []].flat()).slice(1, -1);
const importedName = ({ path, resolveDir }) => moduleName(resolve(resolveDir, path));
const modulesOf = (part) => [...shared.keys()].filter((name) => partOf(name) === part);

/** Code that imports these modules, and an expression for the object that offers their exports. */
function offerOf(names) {
  const members = (name, index) => shared.get(name).map((each) => `${each}: module${index}.${each}`);
  return {
    imports: names.map((name, index) => `import * as module${index} from './${name}';`).join(''),
    offers: names.map((name, index) => `'${name}': () => ({ ${members(name, index)} })`).join(),
  };
}

/** Has a bundle take the modules that `isBorrowed` picks from index.js. `offer` is code that gives that function. */
const borrowing = (isBorrowed, offer) => ({
  name: 'borrowing',
  setup(bundler) {
    bundler.onResolve({ filter: /^offer$/ }, ({ path }) => ({ path, namespace: 'offer' }));
    bundler.onResolve({ filter: /^\./ }, (request) => {
      if (request.namespace === 'offer') return { path: request.path, external: true };
      const name = request.kind === 'entry-point' ? '' : importedName(request);
      if (shared.has(name) && isBorrowed(name)) return { path: name, namespace: 'shared' };
    });
    bundler.onLoad({ filter: /./, namespace: 'offer' }, () => ({ contents: `export default ${offer};` }));
    bundler.onLoad({ filter: /./, namespace: 'shared' }, ({ path }) => {
      borrowed.add(path);
      return {
        contents: `import offer from 'offer';${moduleOf(`offer(${addressOf(path)})`, shared.get(path))}`,
      };
    });
  },
});

function borrowingFromIndex(entry) {
  const index = `./${posix.relative(posix.dirname(entry), 'index.js')}`;
  return borrowing(() => true, `require('${index}')[${SHARED_MODULES}]`);
}

/** This text never changes, and takes longer to make than all the rest of `requestContext`. */
const withCluePaths = {
  name: 'clue paths',
  setup(bundler) {
    const { pathsAsText } = createRequire(root)('./build-lib/monitor/requests/clues.js');
    bundler.onLoad({ filter: /requests[\\/]requests\.ts$/ }, ({ path }) => ({
      loader: 'ts',
      contents: readFileSync(path, 'utf8').replace('pathsAsText()', () => JSON.stringify(pathsAsText())),
    }));
  },
};

/** Exports a function that takes index.js's `offer`, and returns the offers of the part. */
async function textOf(part) {
  const { imports, offers } = offerOf(modulesOf(part));
  const { outputFiles } = await build({
    ...forNode,
    stdin: { contents: `${imports} offers = { ${offers} };`, resolveDir: lib },
    plugins: [builtinsFromProcess, withCluePaths, borrowing((name) => partOf(name) !== part, 'offer')],
    bundle: true,
    format: 'cjs',
    write: false,
  });
  return `exports.${part} = (function (offer, process) {'use strict';let offers;${outputFiles[0].text}return offers});
// End of ${part}.
`;
}

/** Goes before index.js's own code. The `require` serves where the file could not be read, and an application's bundler follows it. */
const PART_LOADER = `const hostProcess = process;
let partTexts;
try { partTexts = indexModule.filename && process.getBuiltinModule('node:fs').readFileSync(__dirname + '/parts.js', 'utf8'); } catch {}
let offers;
function compilePart(part) {
  const opening = 'exports.' + part + ' =';
  const text = partTexts.slice(partTexts.indexOf(opening) + opening.length, partTexts.indexOf('// End of ' + part));
  return hostProcess.getBuiltinModule('node:vm').runInThisContext(text, indexModule.filename + '#' + part);
}
function offer(name, part) {
  if (!offers[name]) Object.assign(offers, (partTexts ? compilePart(part) : require('./parts.js')[part])(offer, hostProcess));
  return offers[name]();
}
const lazyModules = {};
const unloaded = new Proxy({}, { get: (_, key, exports) => Object.assign(exports, offer(exports.$name, exports.$part))[key] });
function lazyModule($name, $part) {
  return lazyModules[$name] ??= { __proto__: unloaded, $name, $part };
}`;

/**
 * Has index.js offer its modules under a symbol, and reach those in parts only when it uses them. It
 * has no `offers` until its end, so that no module can use a part as it loads.
 */
const offering = {
  name: 'offering',
  setup(bundler) {
    const { imports, offers } = offerOf([...borrowed].filter((name) => !partOf(name)).sort());
    bundler.onResolve({ filter: /^\./ }, (request) => {
      const name = importedName(request);
      if (partOf(name)) return { path: `part:${name}`, external: true };
    });
    bundler.onLoad({ filter: /lib[\\/]index\.ts$/ }, ({ path }) => ({
      loader: 'ts',
      contents: `${readFileSync(path, 'utf8')} ${imports} offers = { ${offers} };
        Object.defineProperty(indexModule.exports, ${SHARED_MODULES}, { value: offer });`,
    }));
    // esbuild reads the members of an external module at each use, and wraps nothing around it.
    bundler.onEnd(() => {
      const file = join(dist, 'index.js');
      const code = readFileSync(file, 'utf8').replace(/require\(\s*"([^"]+)"\s*\)/g, (call, path) => {
        const [, name] = path.replaceAll('\\\n', '').split('part:');
        return name ? `lazyModule(${addressOf(name)})` : call;
      });
      writeFileSync(file, code);
    });
  },
};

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
  // V8 scans every byte at start-up. Names stay, and lines are short, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 120,
};

const bundleForNode = (entry, plugin, options) =>
  bundle({
    ...forNode,
    entryPoints: [sourceOf(entry)],
    outfile: join(dist, entry),
    plugins: [builtinsFromProcess, plugin],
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
  return Object.values(outputs).map(({ entryPoint, exports }) => [moduleName(entryPoint), exports]);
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

const reached = await exportsOf(modules.filter((name) => STATEFUL.test(name)));
const shared = new Map(reached.filter(([name]) => !STATELESS.test(name)));
const borrowed = new Set();
const subpaths = Object.values(manifest.exports)
  .flatMap((target) => target.default?.replace('./dist/', '') ?? [])
  .filter((entry) => entry !== 'index.js');

await Promise.all([
  ...[...subpaths, ...STARTED_BY_PATH].map((entry) => bundleForNode(entry, borrowingFromIndex(entry))),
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
writeFileSync(join(dist, 'parts.js'), (await Promise.all(Object.keys(PARTS).map(textOf))).join(''));
await bundleForNode('index.js', offering, {
  banner: { js: `'use strict';\nconst indexModule = module;\n${PART_LOADER}` },
  footer: {
    js: `() => { ${traced.map((file) => `__dirname + '/${file}';`).join(' ')} };`,
  },
});

// What `loopscope build` needs besides native/. At the package's top, binding.gyp would count as an install script.
const addon = join(dist, 'addon');
rmSync(addon, { recursive: true, force: true });
cpSync(join(root, 'binding.gyp'), join(addon, 'binding.gyp'));
cpSync(join(root, 'node_modules/node-addon-api'), join(addon, 'node-addon-api'), {
  recursive: true,
  filter: (file) => /(node-addon-api|\.h|LICENSE\.md)$/.test(file),
});
