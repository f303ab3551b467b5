// A step of the build. In an ES module made by esbuild, `require` throws, even for Node's own modules.
// Asking `process` for those lets the package load there and say what to change.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const dist = fileURLToPath(new URL('../dist', import.meta.url));
const BUILTIN_IMPORT = /(?<=^const \w+ = (?:__import\w+\()?)require\(("node:[\w/]+")\)(?=\)?;$)/gm;

for (const name of readdirSync(dist, { recursive: true })) {
  if (!name.endsWith('.js')) continue;
  const file = join(dist, name);
  // Nodes too old for the first must still get as far as being told so.
  writeFileSync(
    file,
    readFileSync(file, 'utf8').replace(BUILTIN_IMPORT, 'process.getBuiltinModule?.($1) ?? $&'),
  );
}
