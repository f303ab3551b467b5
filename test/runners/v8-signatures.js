// The addon finds V8's functions by their mangled names, which say nothing of return types, and calls them
// through types written by hand. This has the compiler compare those with each supported Node's headers.
const { execFileSync, spawnSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');

const VERSIONS = ['20.19.0', 22, 24, 26];
const SOURCE = process.argv[2] ?? path.join(root, 'native/v8/v8_api.cpp');
const LOOKUP = /(?:Function<([^<>;]+)> \w+ =\s*)?(?:Require|Find)\(\s*"(_Z\w+)"/g;

const output = (command, ...args) => execFileSync(command, args, { encoding: 'utf8', maxBuffer: Infinity });

// A long name is written as several literals.
const source = fs.readFileSync(SOURCE, 'utf8').replace(/(?<=\w)"\s+"(?=\w)/g, '');
const lookups = Array.from(source.matchAll(LOOKUP), ([, type, symbol]) => ({ type, symbol }));
if (lookups.length !== source.match(/"_Z/g).length)
  throw new Error(`Not every lookup in ${SOURCE} was understood`);
// An address that is only compared has no signature.
const calls = lookups.filter(({ type }) => type !== undefined);

function assertionsFor({ type, symbol }, index) {
  const [, name, parameters] = /^(.*?)\((.*)\)( const)?$/.exec(output('c++filt', symbol).trim());
  return `using Theirs${index} = decltype(Overload<${parameters}>::Of(&${name}));
    namespace loopscope::v8 {
    struct Ours${index} : Api { using Type = std::remove_pointer_t<${type}>*; };
    static_assert(PassedAlike<Ours${index}::Type, Theirs${index}>::Compare(), "${name}");
    }`;
}

for (const version of VERSIONS) {
  const node = nodeBinary(version);
  const exported = new Set(output('nm', '--dynamic', '--defined-only', node).match(/\b_Z\w+/g));
  const present = calls.filter(({ symbol }) => exported.has(symbol));
  const headers = ['node.h', 'v8.h', SOURCE, path.join(__dirname, 'v8-signatures.h')];
  const input = [...headers.map((file) => `#include "${file}"`), ...present.map(assertionsFor)].join('\n');
  const includes = [
    path.join(root, 'native'),
    path.join(node, '../../include/node'),
    path.join(root, 'node_modules/node-addon-api'),
  ];
  const flags = [
    '-std=gnu++20',
    '-fsyntax-only',
    '-w',
    '-DNAPI_DISABLE_CPP_EXCEPTIONS',
    ...includes.map((folder) => `-I${folder}`),
  ];
  const { status } = spawnSync('g++', [...flags, '-xc++', '-'], {
    input,
    stdio: ['pipe', 'inherit', 'inherit'],
  });
  console.log(
    `Node ${version} exports ${present.length} of ${calls.length} functions: ${status === 0 ? 'all match' : 'FAILED'}`,
  );
  if (status !== 0 || present.length === 0) process.exitCode = 1;
}
