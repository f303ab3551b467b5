// Packs a fresh clone of the working tree, and installs the result as a dependent would.
const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { pathToFileURL } = require('node:url');
const { nodeFileTrace } = require('@vercel/nft');
const { root, start } = require('../support/child.js');
const { CONSUMERS, assertMonitors, assertUnavailable, emptyProject } = require('../support/consumer.js');
const { nodeBinary } = require('../support/other-nodes.js');

const TIME_LIMIT = 300_000;
const OLDEST_NODE = '20.19.0';

const tool = (name) => path.join(__dirname, 'node_modules/.bin', name);

// `npm run` has put this checkout's tools, node-gyp among them, on the PATH. A dependent has none.
const searchPath = process.env.PATH.split(path.delimiter).filter(
  (folder) => !folder.includes('node_modules'),
);

function attempt(cwd, [command, ...args], env) {
  const settings = { PATH: searchPath.join(path.delimiter), npm_config_prefer_offline: 'true', ...env };
  return start(command, args, { cwd, env: settings, timeout: TIME_LIMIT }).ended;
}

async function succeed(cwd, command, env) {
  const { code, stdout, stderr } = await attempt(cwd, command, env);
  assert.equal(code, 0, `${command.join(' ')}\n${stdout}${stderr}`);
  return stdout;
}

/** An environment whose PATH has Node, npm and a shell: no compiler, make or Python. */
function withoutCompiler() {
  const PATH = emptyProject();
  for (const name of ['node', 'npm', 'sh']) {
    const found = searchPath.map((folder) => path.join(folder, name)).find(fs.existsSync);
    fs.symlinkSync(found, path.join(PATH, name));
  }
  return { PATH };
}

async function commitWorkingTree() {
  const repository = path.join(emptyProject(), 'repository');
  const listed = await succeed(root, ['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const file of listed.split('\0').filter((name) => name && fs.existsSync(path.join(root, name)))) {
    fs.cpSync(path.join(root, file), path.join(repository, file));
  }
  const identity = ['-c', 'user.name=test', '-c', 'user.email=test@localhost', '-c', 'commit.gpgsign=false'];
  for (const args of [['init'], ['add', '.'], [...identity, 'commit', '--message=Snapshot']]) {
    await succeed(repository, ['git', ...args]);
  }
  return repository;
}

const NPM = { node: ['node'], loopscope: ['node_modules/.bin/loopscope'] };

/** Each prepares a project, and gives the commands that its users type. */
const MANAGERS = {
  'npm 12'() {
    const npm = [nodeBinary(26), tool('npm')];
    return {
      add: [...npm, 'install', './loopscope.tgz'],
      node: [nodeBinary(26)],
      loopscope: [...npm, 'exec', '--no', '--', 'loopscope'],
      advice: 'npx',
      env: {
        PATH: [path.dirname(nodeBinary(26)), ...searchPath].join(path.delimiter),
        npm_config_nodedir: '',
      },
    };
  },
  pnpm(project) {
    fs.writeFileSync(path.join(project, 'pnpm-workspace.yaml'), 'storeDir: store\n');
    const pnpm = tool('pnpm');
    return {
      add: [pnpm, 'add', './loopscope.tgz'],
      node: ['node'],
      loopscope: [pnpm, 'loopscope'],
      advice: 'pnpm',
    };
  },
  "Yarn's Plug'n'Play"(project) {
    const settings = ['enableTelemetry', 'enableNetwork', 'enableImmutableInstalls'].map(
      (name) => `${name}: false`,
    );
    fs.writeFileSync(
      path.join(project, '.yarnrc.yml'),
      [...settings, 'globalFolder: .yarn/global', 'pnpEnableEsmLoader: true'].join('\n'),
    );
    fs.writeFileSync(path.join(project, 'yarn.lock'), '');
    const yarn = tool('yarn');
    return {
      add: [yarn, 'add', 'loopscope@file:loopscope.tgz'],
      node: [yarn, 'node'],
      loopscope: [yarn, 'loopscope'],
      advice: 'yarn',
    };
  },
};

async function assertWorks(project, { node, loopscope: command, env } = NPM) {
  for (const consumer of Object.keys(CONSUMERS))
    assertMonitors(await attempt(project, [...node, consumer], env));

  const loopscope = (...args) => succeed(project, [...command, ...args], env);
  const read = (name) => fs.readFileSync(path.join(project, 'out', name), 'utf8');
  await loopscope('run', '--out', 'out', 'app.cjs');
  assert.match(read('summary.json'), /"blocker"/);
  assert.match(read('report.html'), /Bundled in this file/);

  fs.writeFileSync(path.join(project, 'order.js'), `setImmediate(() => console.log('hello'));`);
  const { steps } = JSON.parse(await loopscope('explain', '--json', 'order.js'));
  assert.equal(steps.find(({ output }) => output.includes('hello')).phase, 'check');

  assert.match(await loopscope('bench', '--only', 'immediate', '--repeats', '2'), /setImmediate/);
}

/** The libraries that a binary needs, and the newest version in each family, such as GLIBC. */
async function needsOf(binary) {
  const headers = await succeed(root, ['objdump', '--private-headers', binary]);
  const libraries = Array.from(headers.matchAll(/NEEDED\s+(\S+)/g), ([, name]) => name);
  const versions = headers
    .split('Version References:')[1]
    .match(/\b[A-Z]+_\S+/g)
    .sort(byVersion);
  return { libraries, newest: new Map(versions.map((version) => [version.split('_')[0], version])) };
}

const byVersion = new Intl.Collator('en', { numeric: true }).compare;

describe('the package', function () {
  this.timeout(TIME_LIMIT);
  let repository;
  let tarball;
  let unpacked;
  let files;

  before(async () => {
    repository = await commitWorkingTree();
    const [packed] = Object.values(JSON.parse(await succeed(repository, ['npm', 'pack', '--json'])));
    tarball = path.join(repository, packed.filename);
    files = packed.files.map((file) => file.path);
    const folder = emptyProject();
    await succeed(folder, ['tar', '-xzf', tarball]);
    unpacked = path.join(folder, 'package');
  });

  it('has one binary, the prebuild, and nothing that only the checkout needs', () => {
    assert.deepEqual(files.filter((file) => file.endsWith('.node')).map(path.dirname), [
      `prebuilds/${process.platform}-${process.arch}`,
    ]);
    assert.deepEqual(
      files.filter((file) => /^(build|lib|test|benchmarks|scripts|binding|node_modules)\b/.test(file)),
      [],
    );
  });

  it('keeps the addons that were tested when the release workflow packs it', async () => {
    const workflow = fs.readFileSync(path.join(root, '.github/workflows/release.yml'), 'utf8');
    const { run } = require('js-yaml')
      .load(workflow)
      .jobs.pack.steps.find(({ name }) => name === 'Pack');
    const checkout = path.join(emptyProject(), 'checkout');
    fs.cpSync(unpacked, checkout, { recursive: true });
    const prebuild = files.find((file) => file.endsWith('.node'));
    fs.writeFileSync(path.join(checkout, prebuild), 'tested');
    await succeed(checkout, ['bash', '-e', '-c', run]);
    assert.equal(fs.readFileSync(path.join(checkout, 'package', prebuild), 'utf8'), 'tested');
  });

  it('passes publint', () => succeed(root, [tool('publint'), 'run', '--strict', tarball]));

  it('has types that resolve in every module system', () =>
    succeed(root, [tool('attw'), '--no-definitely-typed', tarball]));

  it("needs no library, nor a newer version of one, than Node's own binary does", async function () {
    if (!process.report.getReport().header.glibcVersionRuntime) this.skip();
    const prebuild = files.find((file) => file.endsWith('.node'));
    const ours = await needsOf(path.join(unpacked, prebuild));
    const nodes = await needsOf(nodeBinary(OLDEST_NODE));
    assert.ok(ours.newest.has('GLIBC'));
    for (const library of ours.libraries) assert.ok(nodes.libraries.includes(library), `it needs ${library}`);
    for (const [family, version] of ours.newest) {
      const limit = nodes.newest.get(family) ?? '';
      assert.ok(byVersion(version, limit) <= 0, `it needs ${version}, and Node only ${limit}`);
    }
  });

  it('works from the tarball with no compiler, on the oldest and newest Node', async () => {
    const project = emptyProject();
    const env = withoutCompiler();
    await succeed(project, ['npm', 'install', tarball], env);
    await assertWorks(project, { ...NPM, env });
    for (const version of [OLDEST_NODE, 26]) {
      assertMonitors(await attempt(project, [nodeBinary(version), 'app.mjs'], env));
    }
  });

  it('works with only the files that the tracer of Next.js and Vercel finds', async () => {
    const [project, deployed] = [emptyProject(), emptyProject()];
    await succeed(project, ['npm', 'install', tarball]);
    const { fileList } = await nodeFileTrace([path.join(project, 'app.cjs')], { base: project });
    for (const file of fileList) fs.cpSync(path.join(project, file), path.join(deployed, file));
    assertMonitors(await attempt(deployed, ['node', 'app.cjs']));
  });

  it('holds every file that its docs link to', () => {
    const links = files
      .filter((file) => file.endsWith('.md'))
      .flatMap((page) =>
        Array.from(
          fs.readFileSync(path.join(unpacked, page), 'utf8').matchAll(/\]\((?!https:)([^)#]+)/g),
          ([, target]) => path.join(path.dirname(page), target),
        ),
      );
    assert.ok(links.includes('examples/monitoring'));
    assert.deepEqual(
      links.filter((file) => !fs.existsSync(path.join(unpacked, file))),
      [],
    );
  });

  it('works from a git URL', async () => {
    const project = emptyProject();
    await succeed(project, ['npm', 'install', `git+${pathToFileURL(repository)}`]);
    await assertWorks(project);
  });

  /** The tarball, with a prebuild that has the right name and does not load. */
  async function withForeignPrebuild() {
    const folder = emptyProject();
    fs.cpSync(unpacked, path.join(folder, 'package'), { recursive: true });
    const prebuild = files.find((file) => file.endsWith('.node'));
    fs.writeFileSync(path.join(folder, 'package', prebuild), 'for another system');
    await succeed(folder, ['tar', '-czf', 'loopscope.tgz', 'package']);
    return path.join(folder, 'loopscope.tgz');
  }

  for (const [name, setUp] of Object.entries(MANAGERS)) {
    describe(`under ${name}`, () => {
      async function installed(file) {
        const project = path.join(emptyProject(), 'my café');
        fs.renameSync(emptyProject(), project);
        const manager = setUp(project);
        fs.copyFileSync(file, path.join(project, 'loopscope.tgz'));
        const { code, stdout, stderr } = await attempt(project, manager.add, manager.env);
        assert.equal(code, 0, stdout + stderr);
        // npm 12 mentions `prepare` for a local tarball, though only a git URL runs it.
        assert.doesNotMatch(stdout + stderr, /\binstall:|build scripts|must be built|node-gyp/i);
        return { project, manager };
      }

      it('installs with nothing to approve, and works', async () => {
        const { project, manager } = await installed(tarball);
        await assertWorks(project, manager);
      });

      it('names a fix that works, where no prebuild fits', async () => {
        const { project, manager } = await installed(await withForeignPrebuild());
        const runApp = () => attempt(project, [...manager.node, 'app.cjs'], manager.env);
        assertUnavailable(await runApp(), new RegExp(`"${manager.advice} loopscope build"`));
        await succeed(project, [...manager.loopscope, 'build'], manager.env);
        assertMonitors(await runApp());
      });
    });
  }

  it('says what it needs when it cannot compile', async () => {
    const project = emptyProject();
    await succeed(project, ['npm', 'install', tarball]);
    const { code, stderr } = await attempt(project, [...NPM.loopscope, 'build'], withoutCompiler());
    assert.equal(code, 1);
    assert.match(stderr, /^loopscope: node-gyp failed.*Python 3, and g\+\+/m);
  });
});
