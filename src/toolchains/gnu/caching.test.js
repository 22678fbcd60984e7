import { expect, test } from 'vitest';
import { project } from '../../../test/support/project.js';
import { Uncacheable } from '../caching.ts';
import { newJob } from '../job.ts';
import { ToolchainRegistry } from '../registry.ts';
import { planGnuCaching } from './caching.ts';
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
