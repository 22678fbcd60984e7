import { expect, test } from 'vitest';
import { runnableLevels } from '../toolchains/cpu.ts';
import { newNeeds } from './needs.ts';

const BASELINE = {
  libraries: ['libstdc++.so.6', 'libc.so.6'],
  versions: ['GLIBC_2.2.5', 'GLIBC_2.14', 'GLIBCXX_3.4.9'],
  runPaths: ['$ORIGIN'],
  interpreter: '/lib/ld.so',
};

test.each([
  [{ versions: ['GLIBC_2.3', 'GLIBCXX_3.4', 'CXXABI_1.3', 'GCC_3.3'] }, []],
  [{ versions: ['GLIBC_2.34', 'GLIBC_2.4'] }, ['GLIBC_2.34 in place of GLIBC_2.14']],
  [{ versions: ['GLIBCXX_3.4.32'] }, ['GLIBCXX_3.4.32 in place of GLIBCXX_3.4.9']],
  [{ versions: ['GLIBC_ABI_DT_RELR'] }, ['GLIBC_ABI_DT_RELR']],
  [{ libraries: ['libm.so.6', 'libgcc_s.so.1', 'libmimalloc.so.2'] }, ['libmimalloc.so.2']],
  [{ runPaths: ['/opt/lib', '$ORIGIN'] }, ['the RPATH /opt/lib']],
  [{ interpreter: '/opt/ld.so' }, ['the loader /opt/ld.so']],
])('a program with %j newly needs %j', (change, added) => {
  expect(newNeeds(BASELINE, { ...BASELINE, ...change })).toEqual(added);
});

test("a C++ library that has GCC 5's strings has its sized delete", () => {
  const after = { ...BASELINE, versions: ['CXXABI_1.3.9'] };
  expect(newNeeds({ ...BASELINE, versions: ['GLIBCXX_3.4.21'] }, after)).toEqual([]);
  expect(newNeeds(BASELINE, after)).toEqual(['CXXABI_1.3.9 in place of CXXABI_1.3']);
});

test('a static program may not come to need even glibc', () => {
  const none = { libraries: [], versions: [], runPaths: [] };
  expect(newNeeds(none, { ...none, libraries: ['libc.so.6'] })).toEqual(['libc.so.6']);
});

test.each([
  ['cx16 lahf_lm popcnt pni sse4_1 sse4_2 ssse3 avx avx2', ['x86-64-v2']],
  ['avx avx2 bmi1 bmi2 f16c fma abm movbe xsave', []],
])('a processor with %s runs %j', (flags, levels) => {
  expect(runnableLevels(`processor\t: 0\nflags\t\t: ${flags}\n`)).toEqual(levels);
});
