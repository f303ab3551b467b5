// Bundles the report's script and style, with the licence of every package that goes into them.
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('../../..', import.meta.url));

function noticeOf(folder) {
  const read = (file) => readFileSync(join(root, folder, file), 'utf8');
  const { name, version } = JSON.parse(read('package.json'));
  const licence = readdirSync(join(root, folder)).find((file) => /^licen[cs]e/i.test(file));
  return `${name} ${version}\n\n${read(licence).trim()}`;
}

const { metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['lib/report/page/main.ts'],
  outdir: 'dist/report/page',
  bundle: true,
  minify: true,
  metafile: true,
  legalComments: 'none',
  target: ['chrome123', 'firefox120', 'safari17.5'],
});

const script = 'dist/report/page/main.js';
const bundled = Object.keys(metafile.outputs[script].inputs);
const packages = new Set(
  bundled.flatMap((file) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(file)?.[0] ?? []),
);
const notices = [...packages].sort().map(noticeOf).join('\n\n----\n\n');
const text = `${readFileSync(join(root, script), 'utf8')}/*! Bundled with this page:\n\n${notices}\n*/\n`;
// An HTML parser drops carriage returns, and the script would then not match its hash in the page.
writeFileSync(join(root, script), text.replaceAll('\r', ''));
