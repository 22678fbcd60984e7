import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseCl } from '../cl/flags.js';
import { readBanner } from './family.js';
import { effectiveFlags } from './levels.js';
import { msvcOptimizer } from './optimizer.js';

async function without(args, name) {
  const { add, replaces = () => false } = await msvcOptimizer.without(name, { args });
  return [...parseCl(args).flatMap((argument) => (replaces(argument) ? [] : argument.words)), ...add];
}

test.each([
  ['/O2', '/Og', '/Od /Oi /Ot /Oy /Ob2 /GF /Gy'],
  ['/O1', '/Og', '/Od /Os /Oy /Ob2 /GF /Gy'],
  ['-Ox', '-Og', '/Od /Oi /Ot /Oy /Ob2'],
  ['/Oxs', '/Og', '/Od /Oi /Os /Oy /Ob2'],
  ['/O2 /O1', '/Og', '/Od /Os /Oy /Ob2 /GF /Gy'],
  ['/Od /O2', '/Og', '/Od /Oi /Ot /Oy /Ob2 /GF /Gy'],
  ['/O2 /Ob1 /Gw /GS', '/Og', '/Gw /GS /Od /Oi /Ot /Oy /Ob1 /GF /Gy'],
  ['/O2b1y-', '/Og', '/Od /Oi /Ot /Oy- /Ob1 /GF /Gy'],
  ['/Oy- /O2', '/Og', '/Od /Oi /Ot /Oy /Ob2 /GF /Gy'],
  ['/Oi /O1 /Gy-', '/Og', '/Od /Oi /Os /Oy /Ob2 /GF /Gy-'],
  ['/O2 /D /Ob1 /openmp', '/Og', '/D /Ob1 /openmp /Od /Oi /Ot /Oy /Ob2 /GF /Gy'],
  ['/O2 /Od', '/Og', '/O2 /Od'],
  ['/O2 /Og-', '/Og', '/O2 /Og-'],
  ['/O2', '/Oi', '/O2 /Oi-'],
  ['/O1', '/Oi', '/O1'],
  ['/O2', '/Ob2', '/O2 /Ob1'],
  ['/O2 /Ob0', '/Ob2', '/O2 /Ob0'],
  ['/O2', '/Ob', '/O2 /Ob0'],
])('%s without %s is %s', async (given, name, expected) => {
  expect((await without(given.split(' '), name)).join(' ')).toBe(expected);
});

const OTHERS = ['/Gw', '/GS', '/guard:cf', '/fp:precise', '/DO2', 'a.c'];
const LEVEL_FLAGS =
  '/O1 /O2 /Ox /Od -O2 /Oxs /Oi /Oi- /Os /Ot /Oy /Oy- /Ob0 /Ob1 /Ob3 /GF /GF- /Gy /Gy-'.split(' ');
const commands = fc.array(fc.constantFrom(...OTHERS, ...LEVEL_FLAGS));

test('taking /Og out changes no other setting, and no other flag', () =>
  fc.assert(
    fc.asyncProperty(commands, async (args) => {
      const after = await without(args, '/Og');
      const settings = (words) => effectiveFlags(parseCl(words)).filter((flag) => !flag.startsWith('Og'));
      const others = (words) => words.filter((word) => OTHERS.includes(word));
      expect(effectiveFlags(parseCl(after))).not.toContain('Og');
      expect(settings(after)).toEqual(settings(args));
      expect(others(after)).toEqual(others(args));
      expect(await without(after, '/Og')).toEqual(after);
    }),
  ));

test('only the last level counts', () =>
  fc.assert(
    fc.property(commands, fc.constantFrom('/O1', '/O2', '/Ox'), (args, earlier) => {
      expect(effectiveFlags(parseCl([earlier, ...args, '/O1']))).toEqual(
        effectiveFlags(parseCl([...args, '/O1'])),
      );
    }),
  ));

test('hardening is not an optimization', async () => {
  expect(await msvcOptimizer.without('/GS', { args: ['/O2', '/GS'] })).toHaveProperty('problem');
});

test.each([
  ['Microsoft (R) C/C++ Optimizing Compiler Version 19.36.32532 for ARM64\r\n', '19.36.32532', 'aarch64'],
  [
    'Microsoft (R) 32-bit C/C++ Optimizing Compiler Version 16.00.40219.01 for 80x86',
    '16.00.40219.01',
    'x86',
  ],
  ['Microsoft (R) C/C++-Optimierungscompiler Version 19.29.30133 für x64', '19.29.30133', 'x86_64'],
  ['用于 x64 的 Microsoft (R) C/C++ 优化编译器 19.38.33130 版', '19.38.33130', 'x86_64'],
])('reads the banner %s', (banner, version, arch) => {
  expect(readBanner(banner)).toEqual({ version, triple: `${arch}-pc-windows-msvc` });
});
