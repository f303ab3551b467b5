// Node for Windows exports no layout of V8's objects, so native/v8/known_constants.h lists those of Node for
// Linux. This checks that file against each supported Node. With `--write`, it writes the file.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const path = require('node:path');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');

const NODES = ['20.19.0', 22, 24, 26].map((version) => nodeBinary(version));
const folder = path.join(root, 'native/v8');
const target = path.join(folder, 'known_constants.h');

const output = (command, args, input) =>
  execFileSync(command, args, { encoding: 'utf8', maxBuffer: Infinity, input });

const sources = ['v8_heap.h', 'properties.cpp'].map((file) =>
  fs.readFileSync(path.join(folder, file), 'utf8'),
);
const lists = sources.join('').match(/(?<=Find\(\s*\{)[^}]+/g);
const names = [...new Set(lists.join('').match(/(?<=")\w+(?=")/g))];

/** The postmortem constants, read from the binary's data. */
function exportedBy(node) {
  const binary = fs.readFileSync(node);
  const segments = output('readelf', ['--wide', '--segments', node]).matchAll(/LOAD +(\w+) (\w+) \w+ (\w+)/g);
  const loaded = Array.from(segments, (match) => match.slice(1).map(Number));
  const valueAt = (address) => {
    const segment = loaded.find(([, start, size]) => address >= start && address < start + size);
    return segment ? binary.readInt32LE(segment[0] + address - segment[1]) : 0;
  };
  const symbols = output('nm', ['--dynamic', '--defined-only', node]).matchAll(/^(\w+) \w v8dbg_(\w+)$/gm);
  return Array.from(symbols, ([, address, name]) => [name, valueAt(Number.parseInt(address, 16))]);
}

/** Those that only V8's headers have. */
function declaredBy(node) {
  const wanted = names.filter((name) => name.startsWith('kIsolate'));
  const lines = wanted.map((name) => `asm("%c0 ${name}" :: "i"(v8::internal::Internals::${name}));`);
  const flags = [
    '-std=gnu++20',
    '-w',
    '-S',
    '-o-',
    '-xc++',
    '-',
    `-I${path.join(node, '../../include/node')}`,
  ];
  const assembly = output('g++', flags, `#include "v8-internal.h"\nvoid Print() { ${lines.join('')} }`);
  return Array.from(assembly.matchAll(/(\d+) (kIsolate\w+)/g), ([, value, name]) => [name, Number(value)]);
}

const versions = NODES.map((node) => /^\d+\.\d+\./.exec(output(node, ['--print', 'process.versions.v8']))[0]);
const columns = NODES.map((node) => new Map([...exportedBy(node), ...declaredBy(node)]));
const rows = names.map(
  (name) => `    {"${name}", {${columns.map((each) => each.get(name) ?? 'kNone').join(', ')}}},`,
);
const text = `// Written by test/runners/v8-constants.js. Each value is for one of the versions of V8.
#pragma once

namespace loopscope::v8 {

inline constexpr const char* kKnownVersions[] = {${versions.map((version) => `"${version}"`).join(', ')}};
inline constexpr int kNone = -9999;

struct KnownConstant {
  const char* name;
  int values[${versions.length}];
};

// clang-format off
inline constexpr KnownConstant kKnownConstants[] = {
${rows.join('\n')}
};
// clang-format on

}  // namespace loopscope::v8
`;

if (process.argv.includes('--write')) fs.writeFileSync(target, text);
if (fs.readFileSync(target, 'utf8') === text) {
  console.log(`${names.length} constants match V8 ${versions.map((version) => `${version}x`).join(', ')}`);
} else {
  console.error(`${target} is out of date. Run this script with --write.`);
  process.exitCode = 1;
}
