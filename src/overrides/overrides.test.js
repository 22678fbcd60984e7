import fs from 'node:fs';
import fc from 'fast-check';
import { parse } from 'smol-toml';
import { expect, test } from 'vitest';
import { project } from '../../test/support/project.js';
import { parseConfig } from '../config/parse.js';
import { parseCl } from '../toolchains/cl/flags.js';
import { parseGnu } from '../toolchains/gnu/flags.js';
import { parseRustc } from '../toolchains/rustc/plan.js';
import { globExpression } from './cmake/syntax.js';
import { holds, patternTest } from './matching.js';
import { flagMatcher, takeOut } from './removal.js';
import { appendOverrides, literalGlob, overrideText } from './writing.js';

const COMPILE = {
  compiler: 'msvc',
  version: '19.36.32532',
  language: 'cpp',
  target: { arch: 'aarch64', os: 'windows' },
};

test.each([
  [{ version: '>=19.32 <19.39' }, {}, true],
  [{ version: '>=19.32 <19.39' }, { version: '19.39.33519' }, false],
  [{ version: '19' }, { version: '19.00.24215.1' }, true],
  [{ version: '>=1.96' }, { version: '1.96.0-nightly' }, true],
  [{ arch: ['ARM64'], os: ['windows'], language: ['c', 'cpp'] }, {}, true],
  [{ arch: ['x64'] }, {}, false],
  [{ compiler: ['clang-cl'] }, {}, false],
  [{ os: ['linux'] }, {}, false],
])('%j with %j is %s', (when, differences, expected) => {
  expect(holds(when, { ...COMPILE, ...differences })).toBe(expected);
});

test.each([
  ['*.c', { file: 'src/a.c' }, false],
  ['./**/*.c', { file: 'src/.gen/a.c' }, true],
  ['my-crate', { file: 'src/lib.rs', crate: 'my_crate' }, true],
  ['*', { file: '<cargo>/serde/lib.rs', crate: 'serde' }, false],
])('%s on %j is %s', (pattern, source, expected) => {
  expect(patternTest(pattern)(source)).toBe(expected);
});

test.each([
  [parseGnu, '-D A -DB -o out a.c', ['-DA'], '-DB -o out a.c'],
  [parseGnu, '-O2 -O3 -include x.h -c a.c', ['-O*', '-include', 'x.h'], '-c a.c'],
  [parseGnu, '-mllvm -a -mllvm -b', ['-mllvm -a'], '-mllvm -b'],
  [parseGnu, '-g -c a.c -o a.o', ['*'], '-c a.c -o a.o'],
  [parseRustc, '-C lto=fat -C opt-level=3 lib.rs', ['-Clto=*'], '-C opt-level=3 lib.rs'],
  [parseCl, '-GL /c a.c', ['/GL'], '/c a.c'],
])('removes flags however they are spelled (%#)', (parser, given, patterns, expected) => {
  expect(takeOut(given.split(' '), parser, flagMatcher(patterns, parser)).kept.join(' ')).toBe(expected);
});

const pathsOf = (characters) =>
  fc
    .array(fc.string({ unit: fc.constantFrom(...characters), minLength: 1, maxLength: 4 }), {
      minLength: 1,
      maxLength: 3,
    })
    .filter((parts) => parts.every((part) => !/^\.+$/.test(part)))
    .map((parts) => parts.join('/'));

test('a written override names its file, whatever the name', () =>
  fc.assert(
    fc.property(pathsOf('aé .*?[]{}()!+@,"#$'), (file) => {
      const text = overrideText({ files: [literalGlob(file)], when: {}, add: ['-O1'] }, `${file}\nx = 1`);
      const { override, ...rest } = parse(text);
      expect(rest).toEqual({});
      expect(patternTest(override[0].files[0])({ file })).toBe(true);
      expect(patternTest(override[0].files[0])({ file: `${file}x` })).toBe(false);
    }),
  ));

test('an exported glob matches the same files', () => {
  const segment = fc.constantFrom('a', 'b.c', '*', '*.c', '?', '[ab]', '[^a]*', '{a,b}.c');
  const globs = fc.tuple(
    fc.constantFrom('', '**/', 'a/**/'),
    fc.array(segment, { minLength: 1, maxLength: 2 }),
  );
  const files = fc.array(fc.constantFrom('a', 'b', 'a.c', 'b.c', 'ab.c'), { minLength: 1, maxLength: 4 });
  fc.assert(
    fc.property(globs, files, ([start, segments], parts) => {
      const [glob, file] = [start + segments.join('/'), parts.join('/')];
      expect(new RegExp(globExpression(glob)).test(file)).toBe(patternTest(glob)({ file }));
    }),
  );
});

const BLOCK = overrideText({ files: ['a.c'], when: { compiler: 'gcc' }, without: ['-fgcse'] }, 'why');

test('writing keeps every byte, the line ends, the mode and a link, and adds nothing twice', () => {
  const before = '\ufeff# café\r\nbuild   = "make"  # no line end';
  const app = project({ 'real.toml': before });
  fs.chmodSync(app.path('real.toml'), 0o600);
  fs.symlinkSync('real.toml', app.path('pgokit.toml'));
  appendOverrides(app.path('pgokit.toml'), [BLOCK]);
  appendOverrides(app.path('pgokit.toml'), [BLOCK]);
  expect(app.read('real.toml')).toBe(`${before}\r\n\r\n${BLOCK.replaceAll('\n', '\r\n')}\r\n`);
  expect(fs.statSync(app.path('real.toml')).mode & 0o777).toBe(0o600);
});

test('a config that a table would break is left alone', () => {
  const before = 'override = [{ files = ["b.c"], pgo = false }]\n';
  const app = project({ 'pgokit.toml': before });
  expect(() => appendOverrides(app.path('pgokit.toml'), [BLOCK])).toThrow(/unchanged/);
  expect(app.read('pgokit.toml')).toBe(before);
});

test.each([
  ['files = ["a.c"]', /:1: `override` must change something/],
  ['files = []\npgo = false', /:2: `override.files` must name at least one file/],
  ['files = ["a.c"]\npgo = false\nwhen = { version = "new" }', /:4: .* must be a range of versions/],
  ['files = ["a.c"]\npgo = false\nwhen = { compiler = "gnu" }', /:4: .* must be one of gcc, clang/],
  ['files = ["a.c"]\nwithuot = ["gvn"]', /:3: `override.withuot` is not a known key/],
])('refuses %j', async (body, message) => {
  await expect(parseConfig(`[[override]]\n${body}`, 'pgokit.toml')).rejects.toThrow(message);
});
