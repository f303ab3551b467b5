// Compiles native/ for the systems that cannot be run here. Nothing is run.
const { execFile, execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { promisify } = require('node:util');
const { folderWith, root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');

const [{ sources, defines }] = JSON.parse(fs.readFileSync(path.join(root, 'binding.gyp'), 'utf8')).targets;
const output = (command, ...args) => execFileSync(command, args, { encoding: 'utf8' }).trim();

const COMMON = [
  ...['-std=gnu++17', '-fno-exceptions', '-Wall', '-Wextra', '-Werror', '-Wno-unused-parameter'],
  '-Inative',
  ...defines.map((name) => `-D${name}`),
  ...[
    '-isystem',
    path.join(nodeBinary('20.19.0'), '../../include/node'),
    '-isystem',
    'node_modules/node-addon-api',
  ],
];

/** Runs a compiler on every source. `flagsFor` gives the flags of one. */
async function compileAll(compiler, flagsFor) {
  const left = [...sources];
  const work = async () => {
    for (let file = left.pop(); file; file = left.pop())
      await promisify(execFile)(compiler, [...COMMON, ...flagsFor(file), file], { cwd: root });
  };
  await Promise.all(Array.from({ length: os.availableParallelism() }, work));
}

/** Apple's compiler and C++ library. Its SDK cannot be had, so the C headers are Linux's. */
function macOS() {
  // The system's headers are read first, while they can still tell where they are.
  const system = new Set(sources.flatMap((file) => systemHeadersOf(file)));
  // clang has a stand-in for this header of MSVC's, which does not compile.
  system.delete('<intrin.h>');
  const prelude = [...system]
    .map((name) => `#if __has_include(${name})\n#include ${name}\n#endif`)
    .join('\n');
  const folder = folderWith({
    'macos.h': `${prelude}\n#undef __linux__\n#undef __GLIBC__\n#define __APPLE__ 1\n`,
  });
  const flags = [
    '-fsyntax-only',
    '-stdlib=libc++',
    '-Wno-unused-private-field',
    '-include',
    path.join(folder, 'macos.h'),
  ];
  return compileAll('clang++', () => flags);
}

function systemHeadersOf(file) {
  const text = fs.readFileSync(path.join(root, file), 'utf8');
  return Array.from(text.matchAll(/^#include (<.*>|"(.*)")/gm)).flatMap(([, name, own]) =>
    own ? systemHeadersOf(`native/${own}`) : name,
  );
}

/** Debian has musl but no C++ library for it, so libc++'s headers stand in, and only C symbols are resolved. */
async function musl() {
  const triple = `${os.machine()}-linux-musl`;
  const folder = folderWith();
  const objectOf = (file) => path.join(folder, `${path.basename(file)}.o`);
  const compiler = path.join(output('clang++', '-print-resource-dir'), 'include');
  const includes = [path.join(compiler, '../../../../include/c++/v1'), `/usr/include/${triple}`, compiler];
  const flags = [
    '-nostdinc',
    '-D_LIBCPP_HAS_MUSL_LIBC',
    '-fPIC',
    ...includes.flatMap((each) => ['-isystem', each]),
  ];
  await compileAll('clang++', (file) => [...flags, '-c', '-o', objectOf(file)]);

  const addon = path.join(folder, 'loopscope.node');
  const libraries = [`/usr/lib/${triple}/libc.so`, output('clang++', '-print-libgcc-file-name')];
  output('clang++', '-shared', '-nostdlib', '-o', addon, ...sources.map(objectOf), ...libraries);
  const symbols = (file, kind) => output('nm', '--dynamic', '--just-symbols', kind, file).split('\n');
  const inMusl = new Set(symbols(libraries[0], '--defined-only'));
  // Node's, the C++ library's, and one that Debian's libgcc brings along.
  const elsewhere = /^(napi_|node_api_|uv_|_Z|__cxa_|__dso_handle|__getauxval$)/;
  const missing = symbols(addon, '--undefined-only').filter(
    (name) => !inMusl.has(name) && !elsewhere.test(name),
  );
  if (missing.length > 0) throw new Error(`musl has no ${missing.join(', ')}`);
}

(async () => {
  for (const check of [macOS, musl]) {
    try {
      await check();
      console.log(`${check.name}: ${sources.length} files compile`);
    } catch (error) {
      console.error(`${check.name}: ${error.stderr || error.message}`);
      process.exitCode = 1;
    }
  }
})();
