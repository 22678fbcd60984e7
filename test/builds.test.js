import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, exercise, mainWith, makefile } from './support/programs.js';
import { CACHE, OUT, project } from './support/project.js';

test.each(['gcc', 'gcc-11', 'clang-14', 'clang-22'])(
  'make with %s, in a built tree with a space in its path',
  async (compiler) => {
    const app = project(
      { ...C_PROGRAM, Makefile: makefile(compiler), 'pgokit.toml': config('make -j2') },
      { name: 'my café' },
    );
    await app.sh('make');
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work');
    app.expectPlain(`${OUT}/app`);
    expect(await app.sh(`${OUT}/app`)).toBe(await app.sh('./app'));
    expect(result).toMatchObject({
      status: 'ok',
      delivered: 'optimized',
      match: 1,
      speedup: null,
      diagnostics: [],
    });
    expect(result.units.map(({ source, profile }) => [source, profile])).toEqual([
      ['main.c', 'used'],
      ['work.c', 'used'],
    ]);
  },
);

const CMAKE_PROJECT = {
  ...C_PROGRAM,
  'idle.cpp':
    'template <class T> T *many(int n) { return new T[n](); }\nint *kept;\nint main(int n, char **) { kept = many<int>(n); }\n',
  'common.h': '#include <string.h>\n',
  'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)
project(demo C CXX)
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -Werror)
check_c_source_compiles("int main(int n, char **w) { return w ? n - 1 : 0; }" STRICT_CHECK)
file(WRITE \${CMAKE_BINARY_DIR}/choices.txt "\${STRICT_CHECK} \${CMAKE_C_COMPILER_ID} \${CMAKE_AR} \${CMAKE_RANLIB} \${CMAKE_C_COMPILER_AR} \${CMAKE_NM}")
add_compile_options(-Werror -ffunction-sections)
add_library(work SHARED work.c)
set_target_properties(work PROPERTIES VERSION 1.2 SOVERSION 1)
target_precompile_headers(work PRIVATE common.h)
target_link_options(work PRIVATE -Wl,-z,defs -Wl,-Map=work.map)
add_executable(app main.c)
target_link_libraries(app work)
add_executable(idle idle.cpp)
install(TARGETS app work)
`,
};

test.each([
  ['CC=gcc CXX=g++ cmake -B build', 'gcc'],
  [
    'cmake -B build -G Ninja -DCMAKE_C_COMPILER=/usr/bin/clang-22 -DCMAKE_CXX_COMPILER=/usr/bin/clang++-22',
    'clang',
  ],
  ['CC=clang-14 CXX=clang++-14 cmake -B build -G Ninja', 'clang'],
])('%s: a shared library, in a tree that is already configured', async (configure, family) => {
  const build = `${configure} -DCMAKE_BUILD_TYPE=Release && cmake --build build`;
  const app = project({
    ...CMAKE_PROJECT,
    'pgokit.toml': `build = "${build}"
artifacts = ["build/app", "build/libwork.so*", "build/work.map", "build/choices.txt"]
package = 'echo once >>"$SCRATCH/packaged" && cmake --install build --prefix "$PGOKIT_OUT/install"'
[[train]]
run = "build/app"`,
  });
  await app.sh(build);
  await app.optimizes();
  app.expectHot(`${OUT}/build/work.map`, 'work');
  app.expectPlain(`${OUT}/build/app`, `${OUT}/build/libwork.so`, `${OUT}/install/lib/libwork.so`);
  expect(app.read(`${OUT}/build/choices.txt`)).toBe(app.read('build/choices.txt'));
  expect(await app.sh(`${OUT}/build/app`)).toBe(await app.sh('build/app'));
  await app.sh(`cmp "$(ldd ${OUT}/build/app | awk '/libwork/ { print $3 }')" ${OUT}/build/libwork.so.1.2`);
  expect(await app.sh(`readlink ${OUT}/build/libwork.so.1`)).toBe('libwork.so.1.2\n');
  expect(app.read('../packaged')).toBe('once\n');
  expect(app.unit('idle.cpp')).toMatchObject({
    language: 'cpp',
    profile: 'untrained',
    toolchain: expect.stringContaining(family),
  });
  expect(app.result().match).toBe(1);
  expect(app.diagnostic('needs-build-tree').message).toContain('build/app');
});

test('a failed run leaves the last delivery working, though it loads libraries from its private copy', async () => {
  const app = project(CMAKE_PROJECT);
  const build = ['--build', 'cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C build app'];
  const { result } = await app.optimizes(...build, '--train', 'build/app');
  expect(result.artifacts.map(({ path }) => path)).toEqual([
    'build/app',
    'build/libwork.so',
    'build/libwork.so.1',
    'build/libwork.so.1.2',
  ]);
  await app.fails('no-counts', 'run', ...build, '--train', 'true');
  await app.sh(`cmp "$(ldd ${OUT}/build/app | awk '/libwork/ { print $3 }')" ${OUT}/build/libwork.so.1.2`);
  expect(app.result()).toMatchObject({ delivered: null, earlierDelivery: true });
  expect(app.has(`${OUT}/FROM-AN-EARLIER-RUN.txt`)).toBe(true);
});

test.each([
  ['gcc', './configure && make'],
  ['clang-22', 'make'],
])('autotools and libtool with %s, by `%s` in a built tree', async (compiler, build) => {
  const app = project(
    {
      ...C_PROGRAM,
      'configure.ac': `AC_INIT([demo], [1])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
LT_INIT
CFLAGS="$CFLAGS -Werror"
AC_RUN_IFELSE([AC_LANG_PROGRAM([], [return 0;])], [], [AC_MSG_ERROR([a check has changed its answer])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
`,
      'Makefile.am': `AM_CFLAGS = -ffunction-sections
lib_LTLIBRARIES = libwork.la
libwork_la_SOURCES = work.c
libwork_la_LDFLAGS = -Wl,-Map=work.map
bin_PROGRAMS = app
app_SOURCES = main.c
app_LDADD = libwork.la
`,
    },
    { env: { CC: compiler } },
  );
  await app.sh('autoreconf -i && ./configure && make');
  const { result } = await app.optimizes(
    '--build',
    build,
    '--train',
    './app',
    '--artifact',
    '.libs/*',
    '--artifact',
    'work.map',
  );
  app.expectHot(`${OUT}/work.map`, 'work');
  // The training never runs the static library's copy of the code, but the profile fits it.
  expect(await app.sh(`readelf -SW ${OUT}/.libs/libwork.a`)).toContain('.text.hot.work');
  expect(result.units.map(({ output, profile }) => `${output} ${profile}`)).toEqual([
    'main.o used',
    '.libs/work.o used',
    'work.o used',
  ]);
  expect(result.match).toBe(1);
});

test('meson, which puts ccache in front of the compiler by itself', async () => {
  const app = project({
    ...C_PROGRAM,
    'meson.build': `project('demo', 'c', default_options: ['werror=true'])
work = static_library('work', 'work.c', c_args: '-ffunction-sections')
executable('app', 'main.c', link_with: work, link_args: '-Wl,-Map=app.map')`,
  });
  app.env.CCACHE_DIR = app.path('../ccache');
  const build = 'meson setup build --buildtype=release && meson compile -C build';
  await app.sh(build);
  const { result } = await app.optimizes(
    '--build',
    build,
    '--train',
    'build/app',
    '--artifact',
    'build/app*map',
    '--artifact',
    'build/app',
  );
  app.expectHot(`${OUT}/build/app.map`, 'work');
  app.expectPlain(`${OUT}/build/app`);
  expect(result).toMatchObject({ match: 1, diagnostics: [] });
});

test.each(['gcc', 'clang-22'])(
  '%s compiles and links in one command, through nested response files',
  async (compiler) => {
    const app = project({
      'main.c': C_PROGRAM['main.c'],
      'my sources/work.txt': C_PROGRAM['work.c'],
      'start.S': '.section .note.GNU-stack,"",%progbits\n',
      outer: '-O2 -Werror -MD @inner\r\n-o app -lm\r\n',
      inner: `main.c start.S -x c "my sources/work.txt"`,
    });
    const { result } = await app.optimizes(
      '--build',
      `${compiler} @outer && grep -q '^app:' app.d && ! ls *.o`,
      '--train',
      './app',
    );
    expect(result.artifacts.map(({ path }) => path)).toEqual(['app']);
    expect(result.units).toMatchObject([
      { source: 'main.c', output: 'app', profile: 'used' },
      { source: 'my sources/work.txt', language: 'c', profile: 'used' },
      {
        source: 'start.S',
        language: 'assembly',
        profile: 'skipped',
        reason: 'assembly cannot be instrumented',
      },
    ]);
  },
);

test.each(['gcc -flto', 'clang-22 -flto=thin -fuse-ld=lld', 'gcc -static', 'clang-14 -static'])(
  '%s',
  async (compiler) => {
    const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll(compiler)) });
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work');
    expect(result.match).toBe(1);
  },
);

test.each(['gcc', 'clang-14', 'clang-22'])(
  'with %s, debug info, __FILE__ and the date are the same as in any other build',
  async (compiler) => {
    const app = project({
      ...C_PROGRAM,
      'main.c': mainWith(`puts(__FILE__ " " __DATE__ " " __TIME__); ${exercise()}`),
    });
    app.env.SOURCE_DATE_EPOCH = '1234567';
    await app.optimizes('--build', `${compiler} -O2 -g "$PWD/main.c" work.c -o app`, '--train', './app');
    expect(await app.sh(`${OUT}/app`)).toContain(`${app.root}/main.c Jan 15 1970 06:56:07\n`);
    expect(
      await app.sh(`addr2line -e ${OUT}/app "$(nm ${OUT}/app | awk '$3 == "work" { print $1 }')"`),
    ).toContain(`${app.root}/work.c:`);
    expect(app.read(`${OUT}/app`).includes(CACHE)).toBe(false);
  },
);

test.each([
  ['gcc', '-Wmaybe-uninitialized'],
  ['clang-22', '-Wframe-larger-than'],
])('code that warns only once %s has profile flags gets past -Werror', async (compiler, warning) => {
  const app = project({
    ...C_PROGRAM,
    'bin/cc': `#!/bin/sh
case " $* " in *" -w "*) ;; *-fprofile-*work.c* | *work.c*-fprofile-*) echo "error: [-Werror,${warning}]" >&2; exit 1 ;; esac
exec /usr/bin/${compiler} "$@"`,
    'pgokit.toml': config(compileAll('cc', '-Werror')),
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
});

test('code that gets past the shims is reported, with the way to fix that', async () => {
  const build =
    '/usr/bin/gcc -O2 -c work.c && ar rc libwork.a work.o && cc -O2 main.c -L. -lwork -o app && /usr/bin/gcc -O2 main.c work.c -o other';
  const app = project(C_PROGRAM, { env: { PGOKIT_GUARD: 'off' } });
  const { said } = await app.optimizes('--build', build, '--train', './app');
  expect(said).toContain('counting only the code that pgokit saw compiled');
  expect(app.diagnostic('escaped-code')).toMatchObject({
    message: expect.stringMatching(/libwork\.a\(work\.o\), other/),
    fix: expect.stringContaining('$PGOKIT_LAUNCHER'),
  });

  await app.optimizes('--build', build.replaceAll('/usr/bin/gcc', '$PGOKIT_LAUNCHER $&'), '--train', './app');
  expect(app.result().diagnostics.map(({ id }) => id)).toEqual(['unguarded', 'not-verified']);
});

test('a build that keeps only PATH of its environment is still seen', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('env -i PATH="$PATH" cc')) });
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
});

test.each(['gcc', 'clang-22'])('%s leaves code without a C library alone, and says so', async (compiler) => {
  const app = project({
    ...C_PROGRAM,
    'boot.c': 'int spin(int n) { return n ? spin(n - 1) : 0; }\nvoid _start(void) { for (;;) spin(3); }\n',
    'bare.c': 'int bare(int n) { return n > 2; }\n',
  });
  const build = `${compileAll(compiler)} && ${compiler} -O2 -c boot.c && ${compiler} -nostdlib -static boot.o -o boot && ${compiler} -O2 -ffreestanding -c bare.c`;
  await app.optimizes('--build', build, '--train', './app');
  expect(app.unit('boot.c')).toMatchObject({
    profile: 'skipped',
    reason: expect.stringContaining('without a C library'),
  });
  expect(app.unit('bare.c')).toMatchObject({
    profile: 'skipped',
    reason: expect.stringContaining('freestanding'),
  });
  expect(app.unit('work.c').profile).toBe('used');
});

test("a project's own profile flags are noticed and left to work", async () => {
  const app = project(C_PROGRAM);
  await app.optimizes(
    '--build',
    `${compileAll('gcc')} && gcc --coverage main.c work.c -o covered && test -e covered-work.gcno`,
    '--train',
    './app',
    '--artifact',
    'app',
  );
  expect(app.result().units.filter(({ output }) => output === 'covered')).toMatchObject(
    Array(2).fill({ profile: 'skipped', reason: expect.stringContaining('--coverage') }),
  );
});

test('each build loads its own library, even where a run path names an older one', async () => {
  const app = project({ ...C_PROGRAM, 'old.c': 'unsigned work(unsigned n) { return n; }\n' });
  await app.sh('mkdir ../installed && cc -shared -fPIC old.c -o ../installed/libwork.so');
  const build = (tags) =>
    `cc -O2 -shared -fPIC work.c -o libwork.so && cc -O2 main.c -L. -lwork -o app -Wl,-rpath,"$SCRATCH/installed",--${tags}-new-dtags`;
  await app.optimizes('--build', build('enable'), '--train', './app');
  expect(app.unit('work.c').profile).toBe('used');
  await app.fails('foreign-library', 'run', '--build', build('disable'), '--train', './app');
});
