const assert = require('node:assert/strict');
const fs = require('node:fs');
const path = require('node:path');
const { scripts } = require('../package.json');
const { cli, folderWith, root, startNode } = require('./support/child.js');
const { blocks, blocksIn, pages } = require('./support/docs.js');

describe('the docs', () => {
  it('have only kinds of sample that are checked, and output', () => {
    // PromQL is run by the real Prometheus, in the extended tests.
    const known = ['js', 'ts', 'json', 'sh', 'promql', 'text'];
    assert.deepEqual(
      blocks.filter(({ language }) => !known.includes(language)),
      [],
    );
  });

  it('have JavaScript and TypeScript that type-checks against the package', async () => {
    const samples = blocksIn('js', 'ts').map(({ place, language, code }) => [
      `${place}.${/^import /m.test(code) ? 'm' : 'c'}${language}`,
      code,
    ]);
    const compilerOptions = {
      module: 'node20',
      strict: true,
      checkJs: true,
      noEmit: true,
      skipLibCheck: true,
      moduleDetection: 'force',
      types: ['node'],
    };
    const cwd = folderWith({
      ...Object.fromEntries(samples),
      'tsconfig.json': JSON.stringify({ compilerOptions }),
    });
    fs.symlinkSync(path.join(root, 'node_modules'), path.join(cwd, 'node_modules'), 'junction');
    const tsc = path.join(root, 'node_modules/typescript/bin/tsc');
    const { code, stdout } = await startNode([tsc, '--listFiles'], { cwd }).ended;
    assert.equal(code, 0, stdout.replace(/^\/.*\n/gm, ''));
    for (const [name] of samples) assert.ok(stdout.includes(name), `${name} was not checked`);
  });

  it('have JSON that parses', () => {
    assert.ok(blocksIn('json').map(({ code }) => JSON.parse(code)).length > 0);
  });

  it('name only scripts, commands and flags that exist', async () => {
    const text = pages.map((page) => page.text).join('\n');
    for (const [, script] of text.matchAll(/npm run ([\w:]+)/g)) assert.ok(script in scripts, script);
    for (const command of ['run', 'explain', 'bench']) {
      const { stdout: help } = await cli([command, '--help']);
      const uses = [...text.matchAll(new RegExp(`loopscope ${command}\\b(.*?)(?: -- |\\.js|\`|$)`, 'gm'))];
      assert.ok(uses.length > 0);
      for (const flag of uses.flatMap(([, args]) => args.match(/--[\w-]+/g) ?? []))
        assert.ok(help.includes(flag), `loopscope ${command} ${flag}`);
    }
  });

  it('link only to files and headings that exist', () => {
    const anchorsOf = (file) =>
      fs
        .readFileSync(file, 'utf8')
        .match(/(?<=^#+ ).*/gm)
        .map((heading) =>
          heading
            .toLowerCase()
            .replace(/[^\w -]/g, '')
            .replaceAll(' ', '-'),
        );
    for (const { name, text } of pages) {
      for (const [, target, anchor] of text.matchAll(/\]\((?!https:)([^)#]*)(?:#([^)]*))?\)/g)) {
        const file = target ? path.join(root, path.dirname(name), target) : path.join(root, name);
        assert.ok(fs.existsSync(file), `${name} links to ${target}`);
        if (anchor) assert.ok(anchorsOf(file).includes(anchor), `${name} links to ${target}#${anchor}`);
      }
    }
  });
});
