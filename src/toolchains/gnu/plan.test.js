import { expect, test } from 'vitest';
import { planGnu } from './plan.ts';

const plan = (line, { cwd = '/project', path = '/usr/bin/cc' } = {}) =>
  planGnu({ args: line.split(' '), cwd, env: {}, toolchain: { path, triple: 'x86_64-linux-gnu' } }, []);

test.each([
  '--version',
  '-v',
  '-E a.c',
  '-MM a.c',
  '-print-file-name=libc.a',
  '-fsyntax-only a.c',
  '-x c++-header all.h -o all.gch',
  '-Wl,--version',
])('`cc %s` makes no code', (line) => expect(plan(line)).toEqual([]));

test.each([
  ['conftest.c -o conftest', '/project'],
  ['-c src.c', '/project/build/CMakeFiles/CMakeScratch/TryCompile-x'],
  ['CMakeCCompilerId.c', '/project/build/CMakeFiles/3.25.1/CompilerIdC'],
  ['/b/meson-private/tmp/testfile.c -o /b/meson-private/tmp/output.exe', '/'],
  ['-c -x c - -o /dev/null', '/project'],
  ['-gdwarf-2 -c -xc - -o /tmp/go-build1/b072/_cgo_2.o', '/project'],
])('`cc %s` in %s is a configure check', (line, cwd) => {
  expect(plan(line, { cwd })).toMatchObject([{ purpose: 'check', args: line.split(' ') }]);
});

test('a command that compiles and links is split, and the link keeps its order', () => {
  const steps = plan('-O2 a.c -lm lib/a.c extra.o -o app');
  expect(steps.map(({ args }) => args.join(' '))).toEqual([
    '-O2 -c a.c -o app-0-a.pgokit.o',
    '-O2 -c lib/a.c -o app-1-a.pgokit.o',
    '-O2 app-0-a.pgokit.o -lm app-1-a.pgokit.o extra.o -o app',
  ]);
});

test.each([
  ['-nostdlib a.o', true],
  ['-nostdlib crti.o a.o -lstdc++ -lc', false],
  ['-nostdlib -r a.o', false],
])('`cc %s` is freestanding: %s', (line, freestanding) =>
  expect(plan(line)[0].freestanding).toBe(freestanding),
);

test('the last level, the word size and a C++ driver count', () => {
  expect(plan('-O2 -O0 -m32 -c a.c', { path: '/usr/bin/g++' })).toMatchObject([
    { optimized: false, target: { arch: 'x86' }, sources: [{ language: 'cpp' }], output: 'a.o' },
  ]);
});

test.each(['-', '/dev/stdin', '/dev/fd/63'])(
  'a source in %s is skipped, and is no configure check',
  (source) => {
    const [{ purpose, skip }] = plan(`-c -x c ${source} -o a.o`);
    expect([purpose, skip.reason]).toEqual([undefined, 'read from standard input']);
  },
);
