import fc from 'fast-check';
import { expect, test } from 'vitest';
import { project } from '../../../test/support/project.js';
import { readsIn } from '../../toolchains/dependencies.ts';
import { leadingCommands } from './configured-trees.ts';

test.each([
  ['make', []],
  ['./configure && make', [['./configure ', ' make']]],
  [
    'mkdir b && cd b &&\n cmake .. && make',
    [
      ['mkdir b ', ' cd b &&\n cmake .. && make'],
      ['cd b && cmake .. ', 'cd b &&  make'],
    ],
  ],
  ['CC=gcc ./configure "a && b" && make', [['CC=gcc ./configure "a && b" ', ' make']]],
  ['X="1 2" && . env.sh && make', []],
  ['true || false && make', []],
  ['(cd a && ./configure) && make', []],
  ['echo $(a && b) && make', []],
  ['# why && not\nmake', []],
])('the leading commands of %j', (line, expected) => {
  expect(leadingCommands(line).map(({ command, rest }) => [command, rest])).toEqual(expected);
});

test('leading commands and the rest, each in a shell of its own, do what the whole line does', async () => {
  const folder = project({ 'a/a/a/a/a/a/keep': '', show: '#!/bin/sh\necho "$1 $X ${PWD#$SCRATCH}"\n' });
  const show = folder.path('show');
  const command = fc.constantFrom(
    ...[
      'cd a',
      'export X=1',
      'X=2',
      'X="3 && 4"',
      'unset X',
      `X=5 ${show}`,
      `${show} "$X"`,
      `${show} 'a && b'`,
    ],
    ...[
      `${show} \\\n c`,
      `${show} d; X=6`,
      `${show} $(echo e && echo f)`,
      `false || ${show} g`,
      `${show} h | cat`,
    ],
  );
  await fc.assert(
    fc.asyncProperty(fc.array(command, { minLength: 1, maxLength: 6 }), async (commands) => {
      const line = commands.join(' && ');
      const leading = leadingCommands(line);
      const parts = [...leading.map((each) => each.command), leading.at(-1)?.rest ?? line];
      expect(await folder.sh(parts.map((part) => `(${part})`).join('\n'))).toBe(await folder.sh(line));
    }),
    { numRuns: 40 },
  );
});

test.each(['gcc', 'clang-22'])(
  'the rules that %s writes give back the names of its headers',
  async (compiler) => {
    const name = fc.string({ unit: fc.constantFrom(...'ab é#$=-.'), minLength: 1, maxLength: 12 });
    const headers = [...new Set(fc.sample(name, 40).map((stem) => `h${stem}.h`))];
    const folder = project({
      ...Object.fromEntries(headers.map((header) => [header, ''])),
      'a.c': headers.map((header) => `#include "${header}"\n`).join(''),
    });
    expect(readsIn(await folder.sh(`${compiler} -MM -MP a.c`)).files).toEqual(['a.c', ...headers]);
  },
);
