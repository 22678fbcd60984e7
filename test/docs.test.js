import fs from 'node:fs';
import path from 'node:path';
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import { parseConfig } from '../src/config/parse.ts';
import { REPOSITORY } from './support/project.js';

const read = (name) => fs.readFileSync(path.join(REPOSITORY, name), 'utf8');
const find = (...globs) => globSync(globs, { cwd: REPOSITORY });
const matches = (text, pattern) => [...text.matchAll(pattern)].map(([, match]) => match);
const PAGES = find('*.md', 'docs/**/*.md');

test('the manual has an entry for each diagnostic, and for no other', () => {
  const source = find('src/**/*.{ts,tsx}').map(read).join('\n');
  const raised = matches(source, /\b(?:\w*Failure|error|warning|note|severity)\(\s*'([a-z]+(?:-[a-z]+)*)',/g);
  // The causes of a low match are the keys of a table.
  raised.push(...matches(read('src/profile/causes.ts'), /^ {2}'([a-z-]+)': \{/gm));
  const documented = matches(read('docs/diagnostics.md'), /^\| `([a-z-]+)`/gm);
  expect(documented.sort()).toEqual([...new Set(raised)].sort());
});

test('every config in the manual, the examples and the benchmarks is valid', async () => {
  const configs = [
    ...PAGES.flatMap((page) => matches(read(page), /^```toml\n([^]*?)^```/gm).map((text) => [text, page])),
    ...find('{examples,benchmarks}/**/pgokit.toml').map((file) => [read(file), file]),
  ];
  expect(configs.length).toBeGreaterThan(8);
  for (const [text, file] of configs) await expect(parseConfig(text, file)).resolves.toBeDefined();
});

test.each(PAGES)('the links in %s lead somewhere', (page) => {
  const anchor = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = matches(read(page), /\]\(([^):]+)\)/g).filter((link) => {
    const [file, section] = link.split('#');
    const target = file ? path.join(path.dirname(page), file) : page;
    if (!fs.existsSync(path.join(REPOSITORY, target))) return true;
    return (
      section !== undefined &&
      !matches(read(target), /^#+ (.*)/gm)
        .map(anchor)
        .includes(section)
    );
  });
  expect(broken).toEqual([]);
});
