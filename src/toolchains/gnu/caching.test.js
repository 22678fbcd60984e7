import fc from 'fast-check';
import { expect, test } from 'vitest';
import { project } from '../../../test/support/project.js';
import { Uncacheable } from '../caching.ts';
import { newJob } from '../job.ts';
import { ToolchainRegistry } from '../registry.ts';
import { planGnuCaching } from './caching.ts';
import { withoutCommentText } from './comments.ts';
import { scanSource } from './headers.ts';

test.each([
  [
    '\ufeff#include <a.h>\r\n # include_next "b é.h" // c',
    { headers: ['a.h', 'b é.h'], hasComputedInclude: false },
  ],
  ['#if X && \\\n HAS_INCLUDE(<sub/a>)\n#elif __has_include("b.h")', { headers: ['sub/a', 'b.h'] }],
  [
    '#define NAME "lua"\n#define H <a/b.h>\n#include /* c */ H',
    { headers: ['a/b.h'], hasComputedInclude: true },
  ],
  ['puts(__TIME__);', { usesDate: true, untracked: undefined }],
  ['puts(__TIMESTAMP__);', { untracked: '__TIMESTAMP__' }],
  ['#define EMBED(file) asm(".incbin \\"" file "\\"")', { untracked: '.incbin' }],
  ['asm(".include\\t\\"a.s\\"");', { untracked: '.include' }],
  ['char a[] = {\n#embed "a"\n};', { untracked: '#embed' }],
  ['asm(".inc" "bin \\"a\\"");', { untracked: '.incbin' }],
  ['options.include = 1;', { untracked: undefined }],
])('the scan of %j', (text, expected) => {
  expect(scanSource(text)).toMatchObject(expected);
});

test.each([
  ['a; // b\n', 'a;\n'],
  ['/* é */\n  /* a\n   * b */\r\nc;\n', '/* é */\n  /* longer\n   * words */\r\nc;\n'],
  ["c = '\"'; // it's\n", "c = '\"'; /* another */\n\n// last\n"],
])('%j has the code of %j', (a, b) => {
  expect(withoutCommentText(a)).toBe(withoutCommentText(b));
});

test.each([
  ['a;\n', '// moves a line\na;\n'],
  ['/* a */ b;\n', '/* a column */ b;\n'],
  ['/* fall through */\ncase 1:\n', '/* goes on */\ncase 1:\n'],
  ['R"(\n// a\n)";\n', 'R"(\n// b\n)";\n'],
  ['#include <a//b.h>\n', '#include <a//c.h>\n'],
  ['// a ??/\nb;\n', '// a\nb;\n'],
  ['a;\n', 'a;'],
])('%j does not have the code of %j', (a, b) => {
  expect(withoutCommentText(a)).not.toBe(withoutCommentText(b));
});

test("leaving out the comments' text changes no token, and moves none to another line", async () => {
  const pieces = [
    'a',
    '1',
    ' ',
    '\n',
    '\n',
    '\r\n',
    '//',
    '/*',
    '*/',
    '*/\n',
    '/',
    '*',
    '"',
    "'",
    '\\',
    '\\\n',
  ];
  const piece = fc.constantFrom(...pieces, ' __LINE__ ', 'R"(', ')"');
  const texts = fc
    .sample(fc.array(piece, { minLength: 4, maxLength: 16 }), 3000)
    .map((each) => `${each.join('')}\n*/ )" __LINE__\n`)
    .filter((text) => withoutCommentText(text) !== text)
    .slice(0, 150);
  expect(texts).toHaveLength(150);
  const tokensOf = async (sources) => {
    const files = Object.fromEntries(sources.map((text, index) => [`${index}.h`, text]));
    const all = Object.keys(files).map((name) => `#include "${name}"\nEND\n`);
    const folder = project({ ...files, 'all.cc': all.join('') });
    // Many of the texts have errors, after which the preprocessor goes on.
    const output = await folder.sh('gcc -E -P -w all.cc 2>errors || grep -q error errors');
    return output.split('END').map((text) => text.replace(/\s+/g, ' '));
  };
  const expected = await tokensOf(texts);
  expect(expected).toHaveLength(151);
  expect(await tokensOf(texts.map(withoutCommentText))).toEqual(expected);
});

test.each([
  '-fplugin=a.so',
  '-fmodules-ts',
  '-include-pch a.pch',
  '-save-temps',
  '-fdump-tree-all',
  '-Wa,-adhln=a.lst',
  '-Wp,-include,a.h',
  '-Xassembler -a',
  '-iprefix a',
  '-I=/include',
  '-MJ a.json',
  '-fprofile-use=folder',
  '-mllvm -info-output-file=a',
  '-S',
  '--a-new-flag',
])('a compile with %s is not cached', async (flags) => {
  const { root, env } = project();
  const toolchain = await new ToolchainRegistry(env, new AbortController().signal).find('gcc', root);
  const [step] = toolchain.family.plan({
    args: ['-c', 'a.c', ...flags.split(' ')],
    cwd: root,
    env,
    toolchain,
  });
  await expect(planGnuCaching(newJob(toolchain, step, root), { digestOf: () => '' })).rejects.toThrow(
    Uncacheable,
  );
});
