import { expect, test } from 'vitest';
import { isAnyCopyAlike } from '../../toolchains/link-conventions.ts';
import { changeOfProcess, clashes, obstacleAmong } from './fold-rules.ts';

const file = (name, { exports = [], imports = [], symbols = {}, keepsOrder = true, ...more } = {}) => ({
  name,
  keepsOrder,
  symbols: new Map(Object.entries(symbols)),
  linkage: {
    exports: new Map(exports.map((symbol) => [symbol, 1])),
    versionedExports: new Set(),
    imports: new Map(imports.map((symbol) => [symbol, false])),
    hardening: {},
    ...more,
  },
});

test.each([
  ['an exported function', 'f', 'undefined', 'strong', ['library'], false],
  ['a hidden one', 'f', 'undefined', 'strong', [], true],
  ["a function that the program's link hides", 'f', 'strong', 'undefined', [], true],
  ['two weak definitions in C', 'f', 'weak', 'weak', ['program', 'library'], true],
  ['an inline variable that both export', '_ZZ1fvE1n', 'weak', 'weak', ['program', 'library'], false],
  ['one that the library hides', '_ZZ1fvE1n', 'weak', 'weak', ['program'], true],
])('whether there is a clash over %s', (_, name, inProgram, inLibrary, exporters, isClash) => {
  const parts = Object.entries({ program: inProgram, library: inLibrary }).map(([part, use]) =>
    file(part, { symbols: { [name]: use }, exports: exporters.includes(part) ? [name] : [] }),
  );
  expect(clashes(parts).map((clash) => clash.name)).toEqual(isClash ? [name] : []);
});

test('the copies of an inline function are alike, and those of its variable are not', () => {
  expect(isAnyCopyAlike('_ZNK1A1fEv', 'A::f() const')).toBe(true);
  expect(isAnyCopyAlike('_ZZ1fvE1n', 'f()::n')).toBe(false);
});

test.each([
  [{}, { hasConstructors: true, keepsOrder: false }, false],
  [{ hasConstructors: true }, { hasConstructors: true }, false],
  [{ hasConstructors: true }, { hasConstructors: true, keepsOrder: false }, true],
  [{ hasDestructors: true }, { hasConstructors: true }, true],
])(
  'whether a program with %j and a library with %j may start or end in another order',
  (program, library, may) => {
    const obstacle = obstacleAmong([file('program', program), file('library', library)], []);
    expect(obstacle).toEqual(may ? expect.stringContaining('another order') : undefined);
  },
);

test("a library's definition that took the place of libc's has to stay exported, and a hidden one hidden", () => {
  const libc = file('libc.so.6', { exports: ['malloc'] });
  const change = (before, after) => {
    const parts = [file('app'), file('libown.so', { symbols: { malloc: 'strong' }, exports: before })];
    return changeOfProcess(parts, [...parts, libc], [file('app', { exports: after }), libc]);
  };
  expect([change(['malloc'], ['malloc']), change([], [])]).toEqual([undefined, undefined]);
  expect(change(['malloc'], [])).toContain('another definition of malloc');
  expect(change([], ['malloc'])).toContain('another definition of malloc');
});
