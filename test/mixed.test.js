import { expect, test } from 'vitest';
import { needs } from './support/needs.js';
import {
  C_PROGRAM,
  compileAll,
  config,
  D_WORK,
  exercise,
  hotFunction,
  mainWith,
  NEW_BRANCH,
  RUST_WORK,
} from './support/programs.js';
import { OUT, project, TOOLS } from './support/project.js';

const NEWEST_LDC = `${TOOLS}/ldc`;
const withNewestLdc = { PATH: `${process.env.PATH}:${NEWEST_LDC}/bin`, DC: `${NEWEST_LDC}/bin/ldc2` };

const D_APP = `import core.stdc.stdio;
extern (C) uint work(uint);
${D_WORK}
unittest { assert(d_work(0) == 0); }
void main() { uint sum; foreach (n; 0 .. 20_000) sum += work(n) ^ d_work(n); printf("%u\\n", sum); }
`;

test.each([
  ['ldc2', 'g++'],
  ['ldmd2', 'clang++-14'],
  ['ldc2', 'clang++-22'],
  ['the newest ldc2', 'g++', 'ldc'],
])(
  '%s links C++ from %s, and a unit-test program of the same module does not lower the match',
  async (compiler, cxx, ...tools) => {
    needs(...tools);
    const app = project(
      {
        'work.cpp': hotFunction(),
        'app.d': D_APP,
        Makefile: `all: app app-tests
work.o: work.cpp ; ${cxx} -O2 -fPIC -ffunction-sections -c $<
app: app.d work.o ; $(DC) -O -release $^ -of=$@ -L-Map=app.map
app-tests: app.d work.o ; $(DC) -O -w -unittest $^ -of=$@`,
        'pgokit.toml': config('make', undefined, 'test = "./app-tests"'),
      },
      { env: compiler.includes('newest') ? withNewestLdc : { DC: compiler } },
    );
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work', 'd_work');
    app.expectPlain(`${OUT}/app`);
    expect(result).toMatchObject({ match: 1, diagnostics: [] });
    expect(result.units.filter(({ profile }) => profile === 'stale')).toEqual([]);
  },
);

test.each([
  ["Debian's", {}],
  ['the newest', { PATH: `${NEWEST_LDC}/bin:${process.env.PATH}`, CC: '/usr/bin/gcc' }, 'ldc'],
])('dub with %s LDC, and a library of the project', async (_, env, ...tools) => {
  needs(...tools);
  const app = project(
    {
      'dub.sdl': 'name "app"\ndependency "engine" path="engine"\nlflags "-Map=app.map"\n',
      'source/app.d':
        'import core.stdc.stdio, engine;\nvoid main() { uint sum; foreach (n; 0 .. 20_000) sum += d_work(n); printf("%u\\n", sum); }\n',
      'engine/dub.sdl': 'name "engine"\ntargetType "staticLibrary"\n',
      'engine/source/engine.d': `module engine;\n${D_WORK}`,
      'pgokit.toml': config('dub build --build=release --compiler=ldc2 --skip-registry=all'),
    },
    { env },
  );
  app.env.HOME = app.path('../home');
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'd_work');
  expect(result).toMatchObject({ match: 1, diagnostics: [] });
  expect(await app.sh('mkdir -p "$HOME" && grep -rl __llvm_prf_cnts "$HOME" || true')).toBe('');
});

test('C, C++, Rust and D in one program, from three compilers and two versions of LLVM', async () => {
  const declarations = 'unsigned cpp_work(unsigned), rust_work(unsigned), d_work(unsigned);';
  const app = project({
    ...C_PROGRAM,
    'main.c': mainWith(
      ['work', 'cpp_work', 'rust_work', 'd_work'].map((name) => exercise(name)).join(''),
      declarations,
    ),
    'other.cpp': hotFunction('cpp_work'),
    'engine.rs': RUST_WORK,
    'digits.d': D_WORK,
    'solver.f90': 'subroutine solve(x)\nreal x\nx = 1\nend\n',
    'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)
project(demo C CXX Fortran)
add_compile_options(-O2 -ffunction-sections)
add_custom_command(OUTPUT digits.o COMMAND ldmd2 -O -release -betterC -c \${CMAKE_SOURCE_DIR}/digits.d -ofdigits.o)
add_custom_command(OUTPUT libengine.a COMMAND rustc -O --crate-type staticlib \${CMAKE_SOURCE_DIR}/engine.rs)
add_executable(app main.c work.c other.cpp solver.f90 digits.o libengine.a)
target_link_libraries(app \${CMAKE_BINARY_DIR}/libengine.a -Wl,-Map=app.map)`,
  });
  const { result, stdout } = await app.optimizes(
    '--build',
    'CC=gcc CXX=clang++-22 cmake -B build && cmake --build build',
    '--train',
    'build/app',
    '--artifact',
    'build/app*',
  );
  app.expectHot(`${OUT}/build/app.map`, 'work', 'cpp_work', 'rust_work', 'd_work');
  expect(result.match).toBe(1);
  for (const line of [
    /C +gcc 12.* 2 files/,
    /C\+\+ +clang 22.*% of the counts, match 100/,
    /Rust +rustc/,
    /D +ldc 1\.30/,
    /Fortran +gcc 12.* 1 file/,
  ])
    expect(stdout).toMatch(line);
});

test('Fortran gets its profile from gfortran, across a module', async () => {
  const app = project({
    'work.f90': `module sums
contains
  integer function work(n) result(total)
    total = n
    do i = 1, mod(n, 50)
      total = merge(total / 5 + i, mod(total * 7, 9973), mod(total, 5) == 0)
    end do
  end function
end module\n`,
    'main.f90': 'use sums\nprint *, sum([(work(n), n = 1, 20000)])\nend\n',
    'pgokit.toml': config('gfortran -O2 -ffunction-sections work.f90 main.f90 -o app -Wl,-Map=app.map'),
  });
  expect((await app.optimizes()).result.match).toBe(1);
  expect(app.read(`${OUT}/app.map`)).toContain('.text.hot.__sums_MOD_work');
  expect(await app.sh(`${OUT}/app`)).toBe(await app.sh('gfortran -O2 work.f90 main.f90 && ./a.out'));
});

test.each([
  ['ld', 'clang-22'],
  ['ld.lld-22', 'gcc'],
  ['mold', 'clang-14'],
])('%s, called directly, gets the runtime for the %s objects in an archive', async (linker, compiler) => {
  const app = project({
    ...C_PROGRAM,
    'build.sh': `set -e
found() { gcc -print-file-name="$1"; }
${compiler} -O2 -fPIC -ffunction-sections -c main.c work.c
${linker} -r work.o -o joined.o && ar rc libwork.a joined.o
${linker} -shared work.o -o libplugin.so
${linker} -z now -dynamic-linker /lib64/ld-linux-x86-64.so.2 -o app -Map=app.map $(found crt1.o) $(found crti.o) $(found crtbegin.o) \\
  main.o libwork.a -L"$(dirname $(found libc.so))" -lc $(found crtend.o) $(found crtn.o)
${compiler} main.o ./libplugin.so -o host`,
    'pgokit.toml': config('sh build.sh', 'run = "./app"\n[[train]]\nrun = "./host"'),
  });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(await app.sh(`readelf -d ${OUT}/app`)).toContain('NOW');
  expect(result).toMatchObject({ match: 1, diagnostics: [] });
  expect(result.workloads[1].counts).toBe(result.workloads[0].counts);
});

test('a build that learns its link flags from a test link, as the D compiler does, still counts each call once', async () => {
  const build = `echo 'void main() {}' >learn.d && ldc2 -v learn.d | tail -1 | sed 's/.* -o learn//' >learned &&
    ldc2 -O -release -c app.d && clang-14 -O2 -c work.c && clang-14 app.o work.o $(cat learned) -o app -Wl,-Map=app.map`;
  const app = project({ 'work.c': hotFunction(), 'app.d': D_APP, 'pgokit.toml': config(build) });
  const { workloads } = (await app.optimizes()).result;
  app.expectHot(`${OUT}/app.map`, 'd_work');
  app.expectPlain(`${OUT}/app`);
  const usual = await app.optimizes(
    '--build',
    'clang-14 -O2 -c work.c && ldc2 -O -release app.d work.o -L-Map=app.map',
  );
  expect(workloads).toEqual(usual.result.workloads);
});

test('two versions of GCC get a pass each', async () => {
  const build = 'gcc-11 -O2 -ffunction-sections -c work.c && gcc -O2 main.c work.o -o app -Wl,-Map=app.map';
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(build) });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.stages.filter(({ name }) => name.startsWith('training'))).toHaveLength(2);
  expect(result.units.map(({ profile }) => profile)).toEqual(['used', 'used']);
});

test('in place, a second LLVM is named, and can be trained in a profile group of its own', async () => {
  const build =
    'clang-14 -O2 -ffunction-sections -c work.c && clang-22 -O2 main.c work.o -o app -Wl,-Map=app.map';
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(build) });
  await app.pgokit('instrument');
  const [, group] = /--group '(.*?)'/.exec(app.diagnostic('another-pass-needed').fix);
  await app.pgokit('train');
  await app.pgokit('instrument', '--group', group);
  await app.pgokit('train');
  const { result } = await app.pgokit('optimize');
  expect(result.units.map(({ profile }) => profile)).toEqual(['used', 'used']);
});

test.each(['gcc', 'clang-22'])(
  "with %s, a source's other variant gets the profile only if it fits",
  async (compiler) => {
    const source = hotFunction().replace(
      NEW_BRANCH[0],
      `#ifdef CHECKED\n${NEW_BRANCH[1]}\n#endif\n${NEW_BRANCH[0]}`,
    );
    const variant = (name, flags) =>
      `${compiler} -O2 -Werror -ffunction-sections ${flags} main.c work.c -o ${name} -Wl,-Map=${name}.map`;
    const app = project({ ...C_PROGRAM, 'work.c': source });
    const build = [variant('app', ''), variant('checked', '-DCHECKED'), variant('pic', '-fPIC')].join(' && ');
    const { result } = await app.optimizes(
      '--build',
      build,
      '--train',
      './app',
      '--bench',
      './checked && ./pic',
      '--artifact',
      '{*.map,app}',
    );
    expect(['app', 'checked', 'pic'].map((name) => app.isHot(`${OUT}/${name}.map`, 'work'))).toEqual([
      true,
      false,
      true,
    ]);
    expect(result).toMatchObject({ match: 1, diagnostics: [] });
  },
);

/** A compiler that builds itself in two stages. Its work is to run `work`, and then to hand over to a real one. */
const selfHosting = (real) => ({
  'work.c': hotFunction(),
  'main.c': mainWith(
    `volatile unsigned sum = 0; for (unsigned n = 0; n < 20000; n++) sum += work(n); words[0] = "${real}"; execv(words[0], words);`,
    '#include <unistd.h>',
  ),
  'library.c': 'int library(int n) { return n + 1; }\n',
});

test('a compiler that builds itself: the launcher serves its first stage, and the build is the training', async () => {
  const build = `cc -O2 main.c work.c -o stage1 && ${compileAll('$PGOKIT_LAUNCHER "$PWD/stage1"')} && ./app -O2 -c library.c && cc library.o -shared -o library.so`;
  const app = project({
    ...selfHosting('/usr/bin/clang-22'),
    'pgokit.toml': `build = '${build}'\ntrain_on_build = true\nartifacts = ["app*"]\n`,
  });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.workloads).toMatchObject([{ name: 'the build' }]);
  expect(
    result.units
      .filter(({ source }) => source === 'work.c')
      .map(({ toolchain, profile }) => `${toolchain.split(' ')[0]} ${profile}`),
  ).toEqual(['clang used', 'gcc used']);
  expect(app.unit('library.c').toolchain).toMatch(/^clang/);
});

test.each(['gcc', 'clang-22'])(
  '`flags` serves a bootstrap that calls %s past the shims',
  async (compiler) => {
    const flags = (options) => `$("$PGOKIT" flags --compiler /usr/bin/${compiler} ${options})`;
    const build = (options) =>
      `/usr/bin/${compiler} -O2 -ffunction-sections ${flags(options)} -c main.c work.c && /usr/bin/${compiler} main.o work.o ${flags(`--link ${options}`)} -o app -Wl,-Map=app.map`;
    const app = project({
      ...C_PROGRAM,
      'stage0.c': 'int zero;\n',
      'pgokit.toml': config(`${compiler} -O2 -c stage0.c && ${build('')}`),
    });
    await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work');
    app.diagnostic('match-partial');

    await app.pgokit('clean');
    await app.sh(build('--phase instrument'));
    await app.pgokit('train');
    await app.sh(build('--phase optimize'));
    app.expectHot('app.map', 'work');
    app.expectPlain('app');
  },
);

test('a prebuilt library is named', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config('cc -O2 main.c vendor/libwork.a -o app -Wl,-Map=app.map'),
  });
  await app.sh('cc -O2 -c work.c && mkdir vendor && ar rc vendor/libwork.a work.o && rm work.c work.o');
  await app.optimizes();
  expect(app.diagnostic('not-profiled').message).toContain('Prebuilt, so not optimized: vendor/libwork.a');
});
