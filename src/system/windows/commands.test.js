import fc from 'fast-check';
import { expect, test } from 'vitest';
import { splitWindowsLines } from '../../base/windows-words.js';
import { cmdCommand, commandLine, splitProgram } from './commands.js';

test('a program and its words come back from their command line', () => {
  const word = fc.string({ unit: fc.constantFrom(...'a\\" \t\n&é') });
  fc.assert(
    fc.property(fc.array(word), (words) => {
      const [program, rest] = splitProgram(commandLine(['C:\\Program Files\\cc.exe', ...words]));
      expect([program, ...splitWindowsLines(rest).flat()]).toEqual(['C:\\Program Files\\cc.exe', ...words]);
    }),
  );
});

test.each([
  ['./app in/a.txt', '.\\app in/a.txt'],
  ['cd b && b/app 2>&1 | tools/sum /q', 'cd b && b\\app 2>&1 | tools\\sum /q'],
  ['echo "a & b/c" ^& d/e', 'echo "a & b/c" ^& d/e'],
  ['\n  one\r\n\n  b/two &&\n three ^\nfour\n', 'one && b\\two && three four'],
  ['if exist a (\n  one\n  two\n)', 'if exist a ( one && two)'],
])('cmd.exe gets %j as one line', (text, line) => expect(cmdCommand(text).at(-1)).toBe(line));
