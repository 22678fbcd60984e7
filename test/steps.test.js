import { describe, expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, hotFunction, makefile, NEW_BRANCH } from './support/programs.js';
import { CLI, OUT, project, until } from './support/project.js';

const CMAKE = 'cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build';

describe.each(['gcc', 'clang-22'])('%s', (compiler) => {
  const trained = async (files = {}) => {
    const app = project({ ...C_PROGRAM, Makefile: makefile(compiler), ...files });
    await app.pgokit('instrument', '--', 'make');
    await app.pgokit('train', '--', './app');
    return app;
  };

  test('objects of another phase are rebuilt, and those of the same phase are kept', async () => {
    const app = await trained();
    await app.pgokit('optimize', '--min-match', '1', '--', 'make');
    app.expectHot('app.map', 'work');
    app.expectPlain('app');
    expect(await app.sh('ls')).not.toMatch(/gcda|gcno|prof/);
    const { stdout, result } = await app.pgokit('optimize', '--min-match', '1', '--', 'make');
    expect(stdout).toContain('up to date');
    expect(result.units).toHaveLength(2);
    await app.fails('not-instrumented', 'train', '--', './app');

    await app.sh('make clean && make');
    await app.pgokit('optimize', '--min-match', '1', '--', 'make');
    app.expectHot('app.map', 'work');
  });

  test('objects from a build without pgokit are refused', async () => {
    const app = (await trained()).checkout('packager');
    await app.sh('make clean && make');
    const optimize = ['optimize', '--profile', '../project/.pgokit/profile', '--', 'make'];
    await app.fails('no-compiler-seen', ...optimize);
    await app.sh('rm main.o');
    expect((await app.fails('stale-objects', ...optimize)).message).toContain('libwork.a(work.o)');
  });

  test('a changed function is named, under -Werror, and its neighbours keep their counts', async () => {
    const app = await trained();
    app.edit('work.c', ...NEW_BRANCH);
    const { result, said } = await app.pgokit('optimize', '--', 'make');
    expect(said).not.toMatch(/hash mismatch|coverage-mismatch|warnings? generated|BB:/);
    expect(result.lost).toEqual([
      { function: 'work', source: 'work.c', share: expect.closeTo(1 - result.match, 9) },
    ]);
    expect(app.unit('work.c')).toMatchObject({ profile: 'stale', causes: ['source-changed'] });
    expect(app.unit('work.c').match).toBeGreaterThan(0);
    expect(app.unit('work.c').match).toBeLessThan(0.2);
    expect(app.unit('main.c')).toMatchObject({ profile: 'used', match: 1 });
    expect(app.diagnostic('stale-function').message).toContain('work (work.c');
    await app.fails('match-too-low', 'optimize', '--min-match', '0.9', '--', 'make');

    const { stdout } = await app.pgokit('explain', 'work.c');
    expect(stdout).toMatch(
      /instrumented: [^]*from the build: .*-Werror[^]*added by pgokit: -fprofile-generate=.*\(instruments\)[^]*optimized: [^]*-fprofile-use/,
    );
    expect(stdout).toMatch(/work\.o: with a stale profile, match \d+\.\d%, because of source-changed/);
    expect((await app.exits(2, 'explain', 'wrok.c')).said).toContain('Did you mean work.c?');
  });

  test('a new function above the hot one costs it nothing', async () => {
    const app = await trained();
    app.write({ 'work.c': `int newcomer(int n) { return n > 3 ? n : -n; }\n\n${hotFunction()}` });
    const { result } = await app.pgokit('optimize', '--', 'make');
    app.expectHot('app.map', 'work');
    expect(result).toMatchObject({ match: 1, diagnostics: [] });
  });

  test('losses that compilers keep quiet about count too: an inline function, and a renamed one', async () => {
    const header = hotFunction('inner', 'inline').replace('extern "C"', '');
    const app = await trained({
      'inner.h': header,
      'work.cpp': `#include "inner.h"\nnamespace shop { __attribute__((noinline)) unsigned total(unsigned n) { return inner(n) + 1; } }\nextern "C" unsigned work(unsigned n) { return shop::total(n); }\n`,
      Makefile: makefile(compiler)
        .replace('app: ', 'work.o: work.cpp ; $(CC) $(CFLAGS) -fno-exceptions -c $<\napp: ')
        .replace('CC =', '.DEFAULT_GOAL = app\nCC ='),
    });
    app.edit('inner.h', ...NEW_BRANCH);
    app.write({ 'work.cpp': app.read('work.cpp').replaceAll('shop', 'store') });
    const { result } = await app.pgokit('optimize', '--', 'make');
    expect(result.lost.map((loss) => `${loss.function} in ${loss.source}`)).toEqual([
      'inner(unsigned int) in work.cpp',
      'shop::total(unsigned int) in work.cpp',
    ]);
  });

  test('flags that differ are named', async () => {
    const app = await trained({
      'work.c': hotFunction().replace(
        NEW_BRANCH[0],
        `#ifdef CAREFUL\n${NEW_BRANCH[1]}\n#endif\n${NEW_BRANCH[0]}`,
      ),
    });
    await app.pgokit('optimize', '--', 'make', 'CPPFLAGS=-DCAREFUL');
    expect(app.diagnostic('flags-differ').message).toContain('work.c (now -DCAREFUL)');
    expect(app.unit('work.c').causes).toEqual(['flags-differ']);
  });

  test('value profiling that the build turns off in one phase is named', async () => {
    const app = await trained();
    await app.pgokit(
      'optimize',
      '--',
      'make',
      `CPPFLAGS=${compiler === 'gcc' ? '-fno-profile-values' : '-mllvm -disable-vp'}`,
    );
    expect(app.diagnostic('value-profiling-differs').message).toContain('work.c');
  });

  test('value profiling that the config turns off stays off wherever the profile goes', async () => {
    const app = await trained({ 'pgokit.toml': '[instrument]\nvalue_profiling = false\n' });
    await app.sh('rm pgokit.toml');
    expect((await app.pgokit('optimize', '--', 'make')).result).toMatchObject({ match: 1, diagnostics: [] });
  });

  test("the project's own instrumentation in place of the profile is named", async () => {
    const own = compiler === 'gcc' ? '-fprofile-arcs' : '-fprofile-instr-generate';
    const app = await trained();
    app.write({ Makefile: `${makefile(compiler)}work.o: CFLAGS += ${own}\n`.replace('-Wl,', `${own} -Wl,`) });
    await app.pgokit('optimize', '--', 'make');
    expect(app.diagnostic('instrumentation-differs').message).toContain(own);
  });

  test('a saved profile gives the same binary in another checkout, static functions and call targets included', async () => {
    const app = project(
      {
        'inner/work.h': hotFunction('local', 'static'),
        'work.c':
          '#include <work.h>\nunsigned (*volatile entry)(unsigned) = local;\nunsigned work(unsigned n) { return entry(n); }\n',
        'main.c': C_PROGRAM['main.c'],
        'CMakeLists.txt': `cmake_minimum_required(VERSION 3.21)
project(demo C)
add_executable(app main.c work.c)
target_include_directories(app PRIVATE inner)
target_compile_options(app PRIVATE -ffunction-sections -ffile-prefix-map=\${CMAKE_SOURCE_DIR}=.)
target_link_options(app PRIVATE -Wl,-Map=app.map)`,
      },
      { env: { CC: compiler } },
    );
    const other = app.checkout('another checkout');
    await app.optimizes('--build', CMAKE, '--train', 'build/app', '--save-profile', '../saved');
    expect(await app.sh(`zcat -f ../saved/* | grep -c -e "$SCRATCH" -e "$XDG_CACHE_HOME" || true`)).toBe(
      '0\n',
    );
    await other.pgokit('optimize', '--profile', '../saved', '--min-match', '1', '--', CMAKE);
    other.expectHot('build/app.map', 'local');
    await other.sh(`cmp build/app ../project/${OUT}/build/app`);

    const { result } = await other.optimizes(
      '--build',
      CMAKE,
      '--bench',
      'build/app',
      '--profile',
      '../saved',
    );
    expect(result.stages.map(({ name }) => name).join()).not.toMatch(/instrumented|training/);
    await other.sh(`cmp build/app ${OUT}/build/app`);
  });

  test('shards merge into the profile that one machine makes, and shards of different builds are refused', async () => {
    const workloads =
      'run = "./app"\nweight = 2\n[[train]]\nrun = "./app && ./app"\n[[train]]\nrun = "./app; ./app; ./app; ./app"';
    const app = project({
      ...C_PROGRAM,
      Makefile: makefile(compiler),
      'pgokit.toml': config('make', workloads),
    });
    const shards = [app.checkout('first'), app.checkout('second')];
    for (const [index, shard] of shards.entries()) {
      await shard.pgokit('instrument');
      await shard.pgokit('train', '--shard', `${index + 1}/2`, '--profile', 'shard');
    }
    const { result } = await app.pgokit('merge', '../first/shard', '../second/shard', '--out', 'pgo');
    expect(result.workloads.map(({ name, weight }) => [name.length, weight])).toEqual([
      [5, 2],
      [26, 1],
      [14, 1],
    ]);
    await app.pgokit('optimize', '--profile', 'pgo', '--min-match', '1');
    await app.optimizes();
    await app.sh(`cmp app ${OUT}/app`);

    shards[1].edit('work.c', ...NEW_BRANCH);
    await shards[1].pgokit('instrument', '--', 'make');
    await shards[1].fails('different-builds', 'train', '--profile', 'shard');
    await shards[1].pgokit('train', '--profile', 'changed');
    expect(
      (await app.fails('different-builds', 'merge', '../first/shard', '../second/changed', '--out', 'mixed'))
        .message,
    ).toContain('work.c differs');
    expect(app.has('mixed')).toBe(false);
  });
});

test('in another checkout, GCC still knows the targets of indirect calls, and compiles each file once', async () => {
  const counting =
    '#!/bin/sh\ncase "$*" in *-fprofile-use*/work.c* | */work.c*-fprofile-use*) echo >>"$SCRATCH/compiles" ;; esac\nexec /usr/bin/gcc "$@"\n';
  const app = project({ ...C_PROGRAM, '../bin/cc': counting });
  app.env.PATH = `${app.path('../bin')}:${app.env.PATH}`;
  const build =
    'cc -O2 -c "$PWD/work.c" -o "$PWD/work.o" -fopt-info-optimized=remarks && cc -O2 main.c work.o -o app';
  await app.optimizes('--build', build, '--train', './app', '--save-profile', '../saved');
  const other = app.checkout('other').write({ 'work.c': `\n\n${hotFunction()}`, '../compiles': '' });
  await other.pgokit('optimize', '--profile', '../saved', '--', build);
  expect(other.read('remarks')).toMatch(/Inlined work_up/);
  expect(other.read('../compiles')).toBe('\n');
});

test('a folder that was configured past the shims is instrumented, or refused where there is no guard', async () => {
  const app = project({
    ...C_PROGRAM,
    'CMakeLists.txt':
      'cmake_minimum_required(VERSION 3.21)\nproject(demo C)\nadd_executable(app main.c work.c)\n',
  });
  await app.sh('cmake -B build -G Ninja');
  app.env.PGOKIT_GUARD = 'off';
  expect((await app.fails('no-compiler-seen', 'instrument', '--', 'ninja', '-C', 'build')).fix).toContain(
    'configure it afresh',
  );
  app.env.PGOKIT_GUARD = undefined;
  await app.sh('ninja -C build clean');
  expect((await app.pgokit('instrument', '--', 'ninja', '-C', 'build')).result.units).toHaveLength(2);
});

test('a folder that pgokit configured builds plainly without it', async () => {
  const app = project({
    ...C_PROGRAM,
    'CMakeLists.txt':
      'cmake_minimum_required(VERSION 3.21)\nproject(demo C)\nadd_executable(app main.c work.c)\n',
  });
  await app.pgokit('instrument', '--', CMAKE);
  await app.pgokit('clean');
  expect(app.has('.pgokit')).toBe(false);
  await app.sh('ninja -C build clean && ninja -C build');
  app.expectPlain('build/app');
});

test('another compiler version is named as a cause', async () => {
  const app = project(C_PROGRAM);
  await app.pgokit('instrument', '--', compileAll('clang-14'));
  await app.pgokit('train', '--', './app');
  await app.fails('profile-unused', 'optimize', '--', compileAll('gcc'));
  expect(app.diagnostic('compiler-changed').message).toMatch(/clang 14\.\d+\.\d+, now gcc 12/);
});

test('a static function whose file is spelled differently is put down to its path', async () => {
  const app = project(C_PROGRAM);
  await app.pgokit('instrument', '--', compileAll('clang-22'));
  await app.pgokit('train', '--', './app');
  await app.pgokit(
    'optimize',
    '--',
    'mkdir build && cd build && clang-22 -O2 -ffunction-sections ../main.c ../work.c',
  );
  expect(app.unit('work.c').causes).toEqual(['path-moved']);
});

test("the user's own coverage files survive a build that needs their names", async () => {
  const app = project({
    ...C_PROGRAM,
    Makefile: makefile('gcc'),
    'work.gcda': 'counts',
    'work.gcno': 'notes',
  });
  for (const step of [
    ['instrument', '--', 'make'],
    ['train', '--', './app'],
    ['optimize', '--', 'make'],
  ])
    await app.pgokit(...step);
  app.expectHot('app.map', 'work');
  expect([app.read('work.gcda'), app.read('work.gcno')]).toEqual(['counts', 'notes']);
});

test('a plain .profdata file serves, also for an older compiler than made it', async () => {
  const app = project(C_PROGRAM);
  await app.sh(
    `${compileAll('clang-22', '-fprofile-generate=raw')} && ./app && llvm-profdata-22 merge raw -o app.profdata`,
  );
  await app.pgokit('optimize', '--profile', 'app.profdata', '--min-match', '1', '--', compileAll('clang-22'));
  app.expectHot('app.map', 'work');
  await app.pgokit('optimize', '--profile', 'app.profdata', '--', compileAll('clang-14'));
  app.expectHot('app.map', 'main');
  await app.sh('head -c 100 app.profdata >short.profdata');
  await app.fails('bad-profile', 'optimize', '--profile', 'short.profdata', '--', 'true');
});

test('a tree that is instrumented again with another compiler gets counts from that one', async () => {
  const app = project(C_PROGRAM);
  for (const compiler of ['clang-22', 'clang-14']) await app.pgokit('instrument', '--', compileAll(compiler));
  await app.pgokit('train', '--', './app');
  await app.pgokit('optimize', '--', compileAll('clang-14'));
  app.expectHot('app.map', 'work');
});

test.each(['SIGINT', 'SIGKILL'])(
  '%s during a compile leaves no counter file in the tree for long',
  async (signal) => {
    const app = project({
      ...C_PROGRAM,
      '../bin/gcc': `#!/bin/sh
case "$*" in *-fprofile-use*work.c* | *work.c*-fprofile-use*) mkdir "$SCRATCH/compiling" && sleep 600 ;; esac
exec /usr/bin/gcc "$@"`,
    });
    app.env.PATH = `${app.path('../bin')}:${app.env.PATH}`;
    const build = 'gcc -O2 -c main.c work.c && gcc main.o work.o -o app';
    await app.pgokit('instrument', '--', build);
    await app.pgokit('train', '--', './app');
    const { child, done } = app.start(CLI, ['optimize', '--', build]);
    await until(() => app.has('../compiling'));
    expect(app.has('work.gcda')).toBe(true);
    child.kill(signal);
    await done;
    expect(app.has('work.gcda')).toBe(signal === 'SIGKILL');
    expect((await app.pgokit('optimize', '--', build)).result.match).toBe(1);
    expect(app.has('work.gcda')).toBe(false);
  },
);
