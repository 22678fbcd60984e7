import fc from 'fast-check';
import { expect, test } from 'vitest';
import { expandResponseFiles, gnuResponseFiles, lineResponseFiles } from './response-files.ts';

const character = fc.constantFrom(...'ab é"\'\\@$\t\n\r');
const expand = (args, files) =>
  expandResponseFiles(args, gnuResponseFiles, (name) =>
    name in files ? { id: name, content: Buffer.from(files[name]) } : undefined,
  ).args;

test.each([
  ['GNU', gnuResponseFiles, character],
  ['rustc', lineResponseFiles, character.filter((each) => !'\r\n'.includes(each))],
])('%s: splitting what was joined gives the words back', (_, dialect, unit) => {
  fc.assert(
    fc.property(
      fc.array(fc.string({ unit })),
      (words) => void expect(dialect.split(Buffer.from(dialect.join(words)))).toEqual(words),
    ),
  );
});

test('quotes, escapes, CRLF and a byte order mark', () => {
  expect(expand(['@a'], { a: '\ufeff-O2 "a b"c\r\n\'d\\\'e\' f\\ g ""' })).toEqual([
    '-O2',
    'a bc',
    "d'e",
    'f g',
    '',
  ]);
});

test('only files that exist are expanded, and one may be used twice', () => {
  expect(expand(['@rpath/x', '@a', '@b'], { a: '1 @b', b: '2' })).toEqual(['@rpath/x', '1', '2', '2']);
});

test('a circle is refused, and so is a chain that doubles at each step', () => {
  expect(() => expand(['@a'], { a: '@b', b: '@a' })).toThrow('@a -> @b -> @a');
  const doubling = Object.fromEntries(
    Array.from({ length: 60 }, (_, level) => [level, `@${level + 1} @${level + 1}`]),
  );
  expect(() => expand(['@0'], doubling)).toThrow('over 2000');
});
