import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allWords, parseShellLine } from './shell-line.ts';

const outline = (line, forCmd) =>
  parseShellLine(line, forCmd).map(({ words, operator }) => [
    ...words.map(({ redirection = '', text }) => redirection + text),
    operator,
  ]);

test.each([
  ['a "b && c"&&\n d 2>&1 | e >f', ['a', 'b && c', '&&'], ['d', '2>&1', '|'], ['e', '>f', '']],
  ['(a; b) # c; d', ['('], ['a', ';'], ['b', ')']],
  ['a "$(b ")" | c)" ${d:-e f} `g; h`', ['a', '$(b ) | c)', '${d:-e f}', '`g; h`', '']],
  ["a <<-'END' | b\nc; 'd\n\tEND\ne", ['a', '<<-END', '|'], ['b', '\n'], ['e', '']],
  ['a b#c \\\n "d; e', ['a', 'b#c', 'd; e', '']],
])('sh reads %j', (line, ...commands) => expect(outline(line, false)).toEqual(commands));

test('cmd.exe has no single quotes, comments or semicolons, and escapes with a caret', () => {
  expect(outline(`bin\\a 'b #c;d ^& "e^ & \\" & f`, true)).toEqual([
    ['bin\\a', "'b", '#c;d', '&', 'e^ & \\', '&'],
    ['f', ''],
  ]);
});

test('words are those that /bin/sh passes to a program', () => {
  const text = fc.string({ unit: fc.constantFrom(...'a \n\'"\\$`#;&|(){}<>'), minLength: 1, maxLength: 5 });
  const piece = fc.oneof(
    text.map((each) => `'${each.replaceAll("'", "'\\''")}'`),
    text.map((each) => `"${each.replace(/["\\$`]/g, '\\$&')}"`),
    text.map((each) => `a${each.replace(/[^a]/g, '\\$&')}`),
  );
  const word = fc.array(piece, { minLength: 1, maxLength: 3 }).map((pieces) => pieces.join(''));
  const line = `printf '%s\\0' ${fc.sample(word, { numRuns: 500, seed: 1 }).join(' ')}`;
  const passed = execFileSync('/bin/sh', ['-c', line], { encoding: 'utf8' }).split('\0').slice(0, -1);
  expect(outline(line, false)).toEqual([['printf', '%s\\0', ...passed, '']]);
});

test('words inside a nested line are found', () => {
  expect(allWords(`sh -c 'a&&sudo b' "$(c)"`)).toEqual(expect.arrayContaining(['a', 'sudo', 'b', 'c']));
});
