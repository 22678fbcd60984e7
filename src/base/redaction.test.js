import fc from 'fast-check';
import { expect, test } from 'vitest';
import { flagDifference } from '../formats/unit.ts';
import { tellingLines } from '../system/logs.ts';
import { concealFlag, redact, withSecretsOf } from './redaction.ts';

const secret = fc.stringMatching(/^[A-Z]{12,500}$/);

test('an excerpt holds no part of a secret, wherever it is cut', () => {
  fc.assert(
    fc.property(secret, fc.nat(400), fc.nat(30), (value, column, line) => {
      const log = `${'line\n'.repeat(line)}error: ${'.'.repeat(column)}${value}\n${'more\n'.repeat(line)}`;
      expect(withSecretsOf([{ x: value }], () => tellingLines(log))).not.toMatch(/[A-Z]/);
    }),
  );
});

test('concealed flags hold no long value, and differ exactly where the flags do', () => {
  fc.assert(
    fc.property(secret, secret, (a, b) => {
      const [first, second] = [`-DX=${a}`, `-DX=${b}`];
      expect(concealFlag(first)).toMatch(/^-DX=#[0-9a-f]{8}$/);
      expect(flagDifference([concealFlag(first)], [first])).toEqual([]);
      expect(flagDifference([first], [concealFlag(second)])).toHaveLength(a === b ? 0 : 2);
    }),
  );
});

test("the compilers' own options stay readable, and a released profile's blanks are not taken for a difference", () => {
  const options = [
    '-march=x86-64-v3',
    '-fvisibility=internal',
    '-std=gnu++17',
    '-C opt-level=3',
    '-DLEVEL=2',
  ];
  expect(options.map(concealFlag)).toEqual(options);
  expect(flagDifference(['-O2', '-DBUILD=$NODE_ENV'], ['-O3', concealFlag('-DBUILD=production')])).toEqual([
    'no longer -O2',
    'now -O3',
  ]);
});

test.each([
  ['cc -DAPI_KEY=\\"abc123\\" -c', 'cc -DAPI_KEY=\\"***\\" -c'],
  ['./app --token=abc123 --keyboard=us', './app --token=*** --keyboard=us'],
  ['https://me:abc123@example.org/x', 'https://me:***@example.org/x'],
  ['redis://:abc123@localhost', 'redis://:***@localhost'],
  ['https://ghp_0123456789abcdefghij@example.org/x', 'https://***@example.org/x'],
  ['./app --db-password abc123 in.txt', './app --db-password *** in.txt'],
  ["./app --secret='two words' --token 'two more' x", "./app --secret='***' --token '***' x"],
  [
    "-H 'Authorization: Basic YTpi==' -H 'X-Api-Key: abc123'",
    "-H 'Authorization: Basic ***' -H 'X-Api-Key: ***'",
  ],
  ['sent Bearer eyJh.bGci', 'sent Bearer ***'],
  ['{"password": "two words", "user": "me"}', '{"password": "***", "user": "me"}'],
])('%s loses its secret though no variable has it', (text, redacted) => {
  expect(withSecretsOf([], () => redact(text))).toBe(redacted);
});

test.each([
  'the option --token is missing, and so is --password.',
  './app --sort-key name --key --verbose --token $TOKEN --secret "$SECRET"',
  'lexer.c:3: error: unexpected token: 0x7b',
  'cc -DHAVE_KEY main.c',
  'ssh://git@example.org/x and https://a-rather-long-host-name:8080/x',
])('%s holds no secret, and stays', (text) => {
  expect(withSecretsOf([], () => redact(text))).toBe(text);
});
