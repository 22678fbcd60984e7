import { expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { C_PROGRAM, compileAll, config, exercise, hotFunction, mainWith } from './support/programs.js';
import { OUT, project, TOOLS } from './support/project.js';

/** `spawner WAY PROGRAM ARGUMENT...` starts the program in that way, with nothing in its environment but PATH. */
const SPAWNER = `#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
static char *bare[] = {"PATH=/usr/bin", NULL}, **command;
static void *start(void *unused) { execve(command[0], command, bare); _exit(99); }
int main(int count, char **words) {
  pid_t child;
  pthread_t thread;
  int status;
  command = words + 2;
  char *path = strdupa(command[0]);
  if (!strcmp(words[1], "execvp")) return environ = bare, execvp(command[0], command);
  if (!strcmp(words[1], "fexecve")) return command[0] = basename(path), fexecve(open(path, O_RDONLY | O_CLOEXEC), command, bare);
  if (!strcmp(words[1], "thread")) return pthread_create(&thread, NULL, start, NULL), pause();
  if (!strcmp(words[1], "posix_spawn")) posix_spawn(&child, command[0], NULL, NULL, command, bare);
  else if ((child = vfork()) == 0) start(NULL);
  waitpid(child, &status, 0);
  return status != 0 || strcmp(command[0], path) != 0;
}
`;

const WAYS = {
  full: '/usr/bin/gcc',
  alternative: '/usr/bin/cc',
  renamed: '../tools/compile',
  relative: 'in-project/cc',
  script: '../tools/wrapper',
  bare: 'env -i /usr/bin/gcc',
  searched: 'PATH=/usr/bin gcc',
  remembered: 'env -i "$(command -v gcc)"',
  clearing: 'gcc-99',
  fakeroot: 'fakeroot /usr/bin/gcc',
  sanitized: '../tools/sanitized posix_spawn /usr/bin/gcc',
  spawned: '../tools/static posix_spawn /usr/bin/gcc',
  vforked: '../tools/static vfork /usr/bin/gcc',
  looked: '../tools/static execvp gcc',
  opened: '../tools/static fexecve /usr/bin/gcc',
  threaded: '../tools/static thread /usr/bin/gcc',
  cached: 'env -i PATH=/usr/bin CCACHE_DIR="$SCRATCH/ccache" /usr/lib/ccache/gcc',
};
const NAMES = Object.keys(WAYS);

async function reachedEveryWay() {
  const compiles = Object.entries(WAYS).map(
    ([name, way]) => `${way.replace('../', '$SCRATCH/')} -O2 -ffunction-sections -c ${name}.c -o ${name}.o &`,
  );
  const app = project({
    ...Object.fromEntries(NAMES.map((name) => [`${name}.c`, hotFunction(name)])),
    'main.c': mainWith(
      NAMES.map((name) => exercise(name)).join('\n'),
      NAMES.map((name) => `unsigned ${name}(unsigned);`).join('\n'),
    ),
    'build.sh': `${compiles.join('\n')}\nwait\n/usr/bin/gcc -O2 main.c *.o -o app -Wl,-Map=app.map\n`,
    'pgokit.toml': config('sh build.sh'),
    '../tools/spawner.c': SPAWNER,
    '../tools/wrapper': '#!/bin/sh\necho "$*" >>"$SCRATCH/wrapped"\n/usr/bin/gcc "$@"\n',
    // A shim handles this one, and nothing in the environment then says so.
    '../tools/gcc-99': `#!/bin/sh\nexec env -i PATH=/usr/bin sh -c '/usr/bin/gcc "$@"; exit' sh "$@"\n`,
  });
  await app.sh(`mkdir in-project && ln -s /usr/bin/gcc in-project/cc && cd ../tools && ln -s /usr/bin/gcc compile
    gcc -static -pthread spawner.c -o static && gcc -fsanitize=address spawner.c -o sanitized`);
  app.env.PATH = `${app.path('../tools')}:${app.env.PATH}`;
  return app;
}

async function expectEachOnce(app, build) {
  const ledger = await app.sh(`find .pgokit/ledgers -name ${build}.jsonl -exec cat {} +`);
  const entries = ledger.trim().split('\n').map(JSON.parse);
  expect(entries.map(({ sources, output }) => sources[0]?.path ?? output).sort()).toEqual(
    [...NAMES.map((name) => `${name}.c`), 'main.c', 'app'].sort(),
  );
}

test('a compiler is handled once, however it is reached', async () => {
  const app = await reachedEveryWay();
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, ...NAMES);
  app.expectPlain(`${OUT}/app`);
  expect(result).toMatchObject({ match: 1, diagnostics: [] });
  for (const build of ['baseline', 'instrumented', 'optimized']) await expectEachOnce(app, build);
  // A script may do anything with its arguments, so it is never asked what it is.
  expect(app.read('../wrapped')).toBe('-O2 -ffunction-sections -c script.c -o script.o\n'.repeat(3));
});

test('so it is in place', async () => {
  const app = await reachedEveryWay();
  await app.pgokit('instrument', '--', 'sh', 'build.sh');
  await app.pgokit('train');
  const { result } = await app.pgokit('optimize', '--', 'sh', 'build.sh');
  app.expectHot('app.map', ...NAMES);
  expect(result.match).toBe(1);
  await expectEachOnce(app, 'optimized');
});

test('SCons needs no edit, also with no mount namespace', async () => {
  const app = project({
    ...C_PROGRAM,
    SConstruct: `Environment(CCFLAGS=["-O2", "-ffunction-sections"], LINKFLAGS=["-Wl,-Map=app.map"]).Program("app", Glob("*.c"))\n`,
    'pgokit.toml': config('scons -Q -j2'),
  });
  app.env.PGOKIT_GUARD = 'refuse';
  expect((await app.optimizes()).result.match).toBe(1);
  app.expectHot(`${OUT}/app.map`, 'work');
});

test("SCons's cache gives no build the objects of another", async () => {
  const app = project({
    ...C_PROGRAM,
    SConstruct: `CacheDir("../cache")
Environment(CCFLAGS=["-O2", "-ffunction-sections"], LINKFLAGS=["-Wl,-Map=app.map"]).Program("app", Glob("*.c"))\n`,
    'pgokit.toml': config('scons -Q'),
  });
  await app.pgokit('instrument');
  await app.sh('scons -Q -c && scons -Q');
  app.expectPlain('app');
  await app.sh('scons -Q -c');
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
});

test.runIf(process.getuid() === 0)('a compiler that runs as another user is left alone', async () => {
  const check = 'setpriv --reuid 65534 --regid 65534 --clear-groups /usr/bin/gcc -dumpmachine';
  const app = project(C_PROGRAM);
  await app.pgokit('instrument', '--', `${compileAll('gcc')} && ${check} >machine`);
  expect(app.read('machine')).toBe(await app.sh('gcc -dumpmachine'));
});

test('a caught program keeps its name, streams, variables and status, and one that cannot start fails as before', async () => {
  const app = project({
    'main.cpp': '#include <string>\nint main() { return std::to_string(1).size() != 1; }\n',
    'calls.sh': `(exec -a clang++ /usr/lib/llvm-22/bin/clang main.cpp -o app) && ./app; echo "as C++: $?"
      echo 'X' | /usr/bin/gcc -E -P -DX='a b' -x c -
      /usr/bin/gcc -c absent.c; echo "status $?"
      env -i 'odd-name=1' tools/link | grep odd
      tools/link false; echo "status $?"
      tools/link false; echo "status $?"
      tools/cc; echo "status $?"`,
  });
  await app.sh('mkdir tools && cp /usr/bin/env tools/link && cp /usr/bin/env tools/cc && chmod -x tools/cc');
  const plain = await app.sh('bash calls.sh 2>&1');
  expect(plain).toMatch(/as C\+\+: 0\na b\n[^]*status 1\nodd-name=1\nstatus 1\nstatus 1\n.*\nstatus 126/);
  expect((await app.pgokit('exec', '--', 'bash calls.sh 2>&1')).stdout).toBe(plain);
});

test('a compiler that the build has made gets only the words that it is given, and what it starts is caught', async () => {
  const app = project({
    ...C_PROGRAM,
    'driver.c': `#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
int main(int count, char **words) {
  FILE *log = fopen(getenv("LOG"), "a");
  for (int at = 1; at < count; at++) fprintf(log, "%s%c", words[at], at < count - 1 ? ' ' : '\\n');
  fclose(log);
  return execv(words[0] = "/usr/bin/gcc", words);
}`,
    'pgokit.toml': config(`gcc -O2 driver.c -o own-gcc && ${compileAll('./own-gcc')}`),
  });
  app.env.LOG = app.path('../log');
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(app.read('../log')).toBe(`${compileAll('').trim()}\n`.repeat(3));
});

test("a recipe's compiler is not claimed for a build that has chosen its own", async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `${config(compileAll('/usr/bin/gcc'))}[recipe]\ncompiler = "clang-22"\n`,
  });
  expect((await app.fails('bad-recipe', 'run', '--no-measure')).message).toContain('/usr/bin/gcc');
  await app.fails('bad-recipe', 'instrument');
  app.edit('pgokit.toml', '/usr/bin/gcc', '/usr/bin/clang-14');
  expect((await app.fails('bad-recipe', 'run', '--no-measure')).message).toContain('/usr/bin/clang-14');
});

test("code of another compiler that the build chooses beside the recipe's is not passed off as untrained", async () => {
  const build = 'gcc -O2 -c main.c && /usr/bin/clang-14 -O2 -c work.c && gcc *.o -o app -Wl,-Map=app.map';
  const app = project({ ...C_PROGRAM, 'pgokit.toml': `${config(build)}[recipe]\ncompiler = "clang-22"\n` });
  expect((await app.fails('bad-recipe', 'run', '--no-measure')).message).toContain('/usr/bin/clang-14');
});

test("a link by the build's own compiler, which cannot read the recipe's LTO objects, is named as the cause", async () => {
  const build = config('gcc -O2 -c main.c work.c && /usr/bin/gcc *.o -o app');
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `${build}[recipe]\ncompiler = "clang-22"\nlto = "thin"\n`,
  });
  expect((await app.fails('bad-recipe', 'instrument')).message).toContain('/usr/bin/gcc');
});

test.each([
  ['SConstruct', 'off', /SCons pass PATH on/],
  ['MODULE.bazel', 'off', /Bazel only on a system that allows/],
  ['MODULE.bazel', '', /--remote_executor=/],
])(
  'where nothing is seen, a project with %s and the guard "%s" gets advice that fits',
  async (file, guard, fix) => {
    const app = project({ [file]: '' }, { env: { PGOKIT_GUARD: guard } });
    expect((await app.fails('no-compiler-seen', 'instrument', '--', 'true')).fix).toMatch(fix);
  },
);

test('zig cc is not taken for GCC, and its files are skipped with the reason', async () => {
  needs('zig');
  const zig = `${TOOLS}/zig/bin/zig`;
  const ways = { first: `${zig} cc`, second: `$PGOKIT_LAUNCHER ${zig} cc`, third: 'wrapping-cc' };
  const compiles = Object.entries(ways).map(([name, way]) => `${way} -O2 -c ${name}.c -o ${name}.o`);
  const app = project({
    ...C_PROGRAM,
    ...Object.fromEntries(Object.keys(ways).map((name) => [`${name}.c`, hotFunction(name)])),
    '../tools/wrapping-cc': `#!/bin/sh\nexec ${zig} cc "$@"\n`,
    // Zig's first link would take a minute, to build its libraries.
    'pgokit.toml': config(`${zig} version && ${compiles.join(' && ')} && ${compileAll('gcc', '*.o')}`),
  });
  app.env.PATH = `${app.path('../tools')}:${app.env.PATH}`;
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  for (const name of Object.keys(ways))
    expect(app.unit(`${name}.c`)).toMatchObject({
      toolchain: expect.stringMatching(/^zig-clang \d\d/),
      profile: 'skipped',
      reason: expect.stringContaining('no profile runtime'),
    });
});

test('a compiler that cannot be caught, because it is being traced, runs as it is and is reported', async () => {
  const build = `gcc -O2 main.c work.c -o other && ${compileAll('PATH=/usr/bin strace -f -o trace gcc')}`;
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(build) });
  await app.pgokit('instrument');
  app.expectPlain('app');
  expect(app.diagnostic('escaped-code')).toMatchObject({
    message: expect.stringMatching(/: app\.$/),
    fix: expect.stringContaining('debuggers'),
  });
});

test('so it is if the build removes its objects, but not for one that was only renamed or assembled', async () => {
  const app = project({
    ...C_PROGRAM,
    'data.s': '.data\n.byte 1\n.section .note.GNU-stack\n',
    'build.sh': `gcc -O2 -c main.c work.c && mv work.o moved.o && as data.s -o data.o && gcc main.o moved.o data.o -o seen
      strace -f -o trace /usr/bin/gcc -O1 -c work.c -o past.o && gcc main.o past.o -o app
      ar rc past.a past.o && gcc main.o past.a -o archived && ar rc own.a moved.o && gcc main.o own.a -o also-seen && rm *.[oa]`,
  });
  await app.pgokit('instrument', '--', 'sh', 'build.sh');
  expect(app.diagnostic('escaped-code').message).toMatch(/: app, archived\.$/);
});
