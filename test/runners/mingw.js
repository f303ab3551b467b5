// Builds the addon for Windows on x64 with MinGW. Only what has changed is compiled again.
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');
const path = require('node:path');
const { root } = require('../support/child.js');
const { nodeBinary } = require('../support/other-nodes.js');

const [{ sources, defines }] = JSON.parse(fs.readFileSync(path.join(root, 'binding.gyp'), 'utf8')).targets;
const FOLDER = 'build-windows';

/** Returns the folder for LOOPSCOPE_PREBUILD. */
function buildForWindows() {
  const local = (file) => path.relative(root, file);
  const headers = local(path.join(nodeBinary('20.19.0'), '../../include/node'));
  // -pedantic refuses GCC's extensions, which MSVC lacks.
  const flags = [
    ...['-std=c++17', '-O2', '-fno-exceptions', '-Wall', '-Wextra', '-pedantic', '-Werror'],
    ...['-Wno-unused-parameter', '-Wno-cast-function-type'],
    ...['-Inative', '-isystem', headers, '-isystem', 'node_modules/node-addon-api'],
    ...[...defines, 'USING_UV_SHARED'].map((name) => `-D${name}`),
  ];
  const objects = sources.map((file) => `${FOLDER}/${file}.o`).join(' ');
  const input = `TOOLS = x86_64-w64-mingw32
CXX = $(TOOLS)-g++-posix
${FOLDER}/build/Release/loopscope.node: ${objects} ${FOLDER}/node.a
\tmkdir -p $(@D) && $(CXX) -shared -static -s -o $@ $^
${FOLDER}/node.a: ${local(nodeBinary(20, 'x64', 'win32'))}
\tmkdir -p $(@D) && (echo EXPORTS; $(TOOLS)-objdump -p $< | grep -oE '\\b(napi|node_api|uv)_\\w+$$') > $@.def
\t$(TOOLS)-dlltool --input-def $@.def --dllname node.exe --output-lib $@
${FOLDER}/%.o: %
\tmkdir -p $(@D) && $(CXX) ${flags.join(' ')} -MMD -MP -c -o $@ $<
-include $(wildcard $(patsubst %.o,%.d,${objects}))
`;
  const args = ['--silent', '--keep-going', `--jobs=${os.availableParallelism()}`, '--file=-'];
  execFileSync('make', args, { cwd: root, input, stdio: ['pipe', 'inherit', 'inherit'] });
  return path.join(root, FOLDER);
}

module.exports = { buildForWindows };
