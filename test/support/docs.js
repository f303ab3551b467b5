const fs = require('node:fs');
const path = require('node:path');
const { root } = require('./child.js');

const pages = ['README.md', ...fs.readdirSync(path.join(root, 'docs')).map((name) => `docs/${name}`)]
  .filter((name) => name.endsWith('.md'))
  .map((name) => ({ name, text: fs.readFileSync(path.join(root, name), 'utf8') }));

/** The fenced blocks of all pages. `place` is the page and line, fit to be a file name. */
const blocks = pages.flatMap(({ name, text }) =>
  Array.from(text.matchAll(/^```(\w*)\r?\n(.*?)^```/gms), ({ 1: language, 2: code, index }) => ({
    language,
    code,
    place: `${path.basename(name, '.md')}-${text.slice(0, index).split('\n').length}`,
  })),
);

const blocksIn = (...languages) => blocks.filter(({ language }) => languages.includes(language));

module.exports = { pages, blocks, blocksIn };
