// No count is lost without a word, and instrumenting breaks nothing by itself.
import { describe, expect, test } from 'vitest';
import { needs } from './support/needs.js';
import {
  C_PROGRAM,
  compileAll,
  config,
  exercise,
  hotFunction,
  mainWith,
  RUST_WORK,
} from './support/programs.js';
import { OUT, project, TOOLS } from './support/project.js';
import { calls, COUNTED, countsOf, savedCounts } from './support/saved-counts.js';

const HEADERS =
  'errno pthread signal stddef unistd linux/filter linux/seccomp sys/prctl sys/resource sys/stat sys/syscall sys/wait'
    .split(' ')
    .map((name) => `#include <${name}.h>`)
    .join('\n');

const SANDBOX = `static void forbid_opening(void) {
  struct sock_filter program[] = {
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 1, 0),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EACCES),
  };
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) abort();
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, program})) abort();
}`;

/** What is counted during a periodic save is lost. pgokit's thread sleeps between its saves, and this can keep it asleep. */
const HOLDING_SAVES = `
static _Atomic int should_hold, is_held;
int nanosleep(const struct timespec *time, struct timespec *rest) {
  while (should_hold) is_held = 1, usleep(1000);
  return clock_nanosleep(CLOCK_MONOTONIC, 0, time, rest);
}
static void hold_saves(void) {
  struct stat threads;
  is_held = 0, should_hold = 1;
  while (!is_held && stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3) usleep(1000);
}`;
const callsBetweenSaves = (count) => `hold_saves(); ${calls(count)} should_hold = 0;`;

const idsOf = (app) => app.result().diagnostics.map(({ id }) => id);

/** Instruments a program with these statements as its `main`, and trains it. */
async function trained(compiler, body, declarations = '', train = undefined) {
  const app = project({
    ...COUNTED,
    'main.c': mainWith(body, `${HEADERS}\n${declarations}`),
    'pgokit.toml': config(compileAll(compiler, '-pthread'), train),
  });
  await app.pgokit('instrument');
  await app.pgokit('train');
  return app;
}

describe.each(['gcc', 'clang-22'])('%s', (compiler) => {
  test('a parent goes on counting after vfork and each kind of exec, and a daemon is not taken for killed', async () => {
    const execs = [
      'execl("/bin/true", "true", (char *)0)',
      'execlp("true", "true", (char *)0)',
      'execle("/bin/true", "true", (char *)0, environ)',
      'execv("/bin/true", words)',
      'execvp("true", words)',
      'execve("/bin/true", words, environ)',
    ];
    const helpers = execs.map((exec) => `if (!vfork()) ${exec}, _exit(1); wait(0); ${calls(100)}`);
    const body = `${helpers.join('\n')} if (daemon(1, 1)) return 1; ${calls(7)}`;
    const app = await trained(compiler, body, '', 'run = "./app | cat"');
    expect(countsOf(app, 'work')).toEqual([607]);
    expect(idsOf(app)).toEqual([]);
  });

  test('a child that may not open files is counted, and says nothing on stderr', async () => {
    const child = `forbid_opening(); ${callsBetweenSaves(1000)} exit(0);`;
    const app = await trained(
      compiler,
      `${callsBetweenSaves(5)} if (!fork()) { ${child} } wait(0);`,
      SANDBOX + HOLDING_SAVES,
      `run = 'test -z "$(./app 2>&1)"'`,
    );
    expect(countsOf(app, 'work')).toEqual([1005]);
    expect(idsOf(app)).toEqual(['killed-outright']);
  });

  test('sources that are built in a fresh temporary folder keep their names and their counts', async () => {
    const app = project({
      'main.c': mainWith(exercise('inner'), 'static unsigned inner(unsigned);\n#include "inner.h"'),
      'inner.h': hotFunction('inner', 'static'),
      'generated.in': hotFunction(),
      'build.sh': `top=$PWD && cd "$(mktemp -d)" && trap 'rm -r "$PWD"' EXIT
        echo 'int main(void) { return 0; }' >check.c && ${compiler} check.c -o check
        cp "$top/main.c" "$top/inner.h" . && cp "$top/generated.in" work.c
        ${compiler} -O2 -ffunction-sections -c "$PWD/main.c" "$PWD/work.c"
        ${compiler} main.o work.o -o app -Wl,-Map=app.map && cp app app.map "$top"`,
      'pgokit.toml': config('sh -e build.sh'),
    });
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'inner');
    expect(result).toMatchObject({
      match: 1,
      diagnostics: [],
      units: [
        { source: '<temporary>/main.c', profile: 'used' },
        { source: '<temporary>/work.c', profile: 'untrained' },
      ],
    });
  });

  test('a source that is compiled to one object under two headers has counts for each', async () => {
    const app = project({
      'main.c': mainWith(exercise('small') + exercise('large'), 'unsigned small(unsigned), large(unsigned);'),
      'work.c': `#include "name.h"\n${hotFunction()}`,
      'build.sh': `for name in small large; do
          echo "#define work $name" >name.h
          ${compiler} -O2 -ffunction-sections -c work.c && ar rcs $name.a work.o
        done
        ${compiler} -O2 main.c small.a large.a -o app -Wl,-Map=app.map`,
      // What this builds again is the same code, and its counts add to the first build's.
      'pgokit.toml': config('sh -e build.sh', 'run = "./app"\n[[train]]\nrun = "sh -e build.sh && ./app"'),
    });
    const { result } = await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'small', 'large');
    expect(result.match).toBe(1);
    expect(countsOf(app, 'large')).toContain(40000);
  });

  test("a library's exports are the same when it is instrumented", async () => {
    const library = `${compiler} -O2 -shared -fPIC work.c -o libwork.so`;
    const app = project({ ...C_PROGRAM });
    const exports = () => app.sh('nm -D --defined-only --format=just-symbols libwork.so');
    await app.pgokit('instrument', '--', 'sh', '-c', library);
    expect(app.read('libwork.so')).toMatch(/__llvm_prf_cnts|GCOV_PREFIX/);
    expect(await exports()).toBe('work\n');
  });

  test('a library imports no way to exit when it is instrumented, and can still use each', async () => {
    const app = project({
      'end.c': `#include <stdlib.h>\n#include <unistd.h>
        void leave(int way) { if (way == 1) exit(11); if (way == 2) _exit(12); if (way == 3) _Exit(13); quick_exit(14); }`,
      'main.c': 'void leave(int); int main(int count, char **words) { leave(count); }',
    });
    const build = `${compiler} -O2 -shared -fPIC -Wl,-z,defs end.c -o libend.so && ${compiler} -O2 main.c ./libend.so -o app`;
    await app.pgokit('instrument', '--', 'sh', '-c', build);
    expect(await app.sh('nm -u libend.so')).not.toMatch(/(?<!at)exit/i);
    expect(await app.sh('for words in "" a "a b" "a b c"; do ./app $words || echo $?; done')).toBe(
      '11\n12\n13\n14\n',
    );
  });
});

test.each([
  ['can write no file at all', `setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}); ${calls(9)} _exit(0);`],
  ['ends by a bare system call', `${calls(9)} syscall(SYS_exit_group, 0);`],
])('a child that %s is reported', async (_, child) => {
  // The workload works only once, as many do.
  const train = 'run = "mkdir once && ./app"';
  const app = await trained('gcc', `${calls(5)} if (!fork()) { ${child} } wait(0);`, '', train);
  expect(countsOf(app, 'work')).toEqual([5]);
  expect(app.diagnostic('counts-unsaved').message).toContain('./app');
});

test('a program that forks often does not wait for the guard at each counter file', async () => {
  const sources = Array.from({ length: 30 }, (_, index) => [
    `part${index}.c`,
    `int part${index}(void) { return 1; }`,
  ]);
  const app = project({
    ...Object.fromEntries(sources),
    ...COUNTED,
    'main.c': mainWith(
      'for (int n = 0; n < 50; n++) { if (!fork()) return !work(n + 1); wait(0); } puts("done");',
      '#include <sys/wait.h>\n#include <unistd.h>',
    ),
    // The parent of a workload's shell is the guard, which sleeps between two calls that it answers.
    'train.sh': './app && awk "/^voluntary/ { print \\$2 }" /proc/$1/status >>"$SCRATCH/waits"',
  });
  await app.optimizes('--build', 'gcc -O2 *.c -o app', '--train', 'sh train.sh $PPID');
  expect(countsOf(app, 'work')).toEqual([50]);
  const [, instrumented] = app.read('../waits').split('\n').map(Number);
  expect(instrumented).toBeGreaterThan(0);
  expect(instrumented).toBeLessThan(50 * 30);
});

test('a process that starts with no right to write is reported', async () => {
  const app = await trained('gcc', calls(5), '', 'run = "./app && (ulimit -f 0 && ./app) | cat"');
  expect(countsOf(app, 'work')).toEqual([5]);
  app.diagnostic('counts-unsaved');
});

test('a server saves once when it is asked, so that the kill which follows cuts no file short', async () => {
  const app = await trained('clang-22', `${calls(5)} if (count > 1) pause();`);
  const saves = await app.sh(`
    raw=$(grep -aoE '/tmp/pgokit-[0-9]+/counts-[0-9a-f]+/[a-z-]+' app | head -1)
    touch "$raw/watch"
    ./app wait & trap "kill -9 $!" EXIT
    until ls "$raw"/pending-* >/dev/null 2>&1; do sleep 0.01; done
    touch "$raw/flush"
    while ls "$raw"/pending-* >/dev/null 2>&1; do sleep 0.01; done
    rm "$raw"/*.profraw
    sleep 0.5
    ls "$raw"`);
  expect(saves).toBe('flush\nwatch\n');
});

test("calls in tail position, which GCC's counters turn into frames, overflow no thread's stack", async () => {
  const machine = `typedef unsigned handler(unsigned left);
    extern handler *handlers[2];
    unsigned even(unsigned left) { return left ? handlers[1](left - 1) : 0; }
    unsigned odd(unsigned left) { return handlers[0](left); }
    handler *handlers[2] = {even, odd};
    static void *run(void *unused) { work(even(1000000)); return unused; }`;
  const body = 'pthread_t thread; run(0); pthread_create(&thread, 0, run, 0); pthread_join(thread, 0);';
  const app = await trained('gcc', body, machine, 'run = "ulimit -S -s 8192 && ./app"');
  expect(countsOf(app, 'work')).toEqual([2]);
});

test('a static Rust program stays static when it is instrumented', async () => {
  const app = project({
    'app.rs': `${RUST_WORK}fn main() { println!("{}", (0..999).fold(0, |sum, n| sum ^ rust_work(n))); }`,
  });
  await app.pgokit('instrument', '--', 'rustc', '-O', '-Ctarget-feature=+crt-static', 'app.rs');
  expect(await app.sh('readelf -d app')).not.toContain('NEEDED');
  await app.pgokit('train', '--', './app');
  expect(countsOf(app, 'rust_work')).toContain(999);
});

test("flags that move GCC's side files, or take the next word, cost no profile", async () => {
  const compile = 'gcc -O2 -ffunction-sections --imacros empty.h -c';
  const app = project({
    ...C_PROGRAM,
    'empty.h': '',
    'pgokit.toml': config(
      `mkdir o 'side files' && ${compile} -save-temps=cwd main.c -o o/main.o && ${compile} -dumpdir 'side files/x-' work.c -o o/work.o && gcc o/*.o -o app -Wl,-Map=app.map`,
    ),
  });
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.units.map(({ profile }) => profile)).toEqual(['used', 'used']);
});

test('a C++ module that is precompiled first gets its profile', async () => {
  const compiler = 'clang++-22 -std=c++20 -O2 -ffunction-sections -Werror';
  const app = project({
    'work.cppm': `export module work;
      export [[gnu::noinline]] unsigned work(unsigned n) { for (unsigned k = n % 40; k; k--) n = n % 3 ? n * 5 : n / 3; return n; }`,
    'main.cpp':
      'import work;\nint main() { for (volatile unsigned n = 0; n < 9999; n = n + 1 + !work(n + 1)); }',
    'pgokit.toml': config(
      `${compiler} --precompile work.cppm -o work.pcm && ${compiler} -c work.pcm && ${compiler} -fmodule-file=work=work.pcm main.cpp work.o -o app -Wl,-Map=app.map`,
    ),
  });
  const { result } = await app.optimizes();
  expect(app.read(`${OUT}/app.map`)).toContain('.text.hot._ZW4work4workj');
  expect(result.match).toBe(1);
});

test("the newest GCC's counters for conditions and paths are carried through", async () => {
  needs('gcc');
  const compiler = `${TOOLS}/gcc/bin/x86_64-conda-linux-gnu-gcc`;
  const flags = '-fcondition-coverage -fpath-coverage -lgcov';
  const app = project(
    {
      ...C_PROGRAM,
      'pgokit.toml': config(compileAll('$CC', flags), 'run = "./app"\n[[train]]\nrun = "./app again"'),
    },
    { env: { CC: compiler } },
  );
  await app.pgokit('instrument');
  await app.pgokit('train');
  expect(idsOf(app)).toEqual([]);
  const kinds = savedCounts(app).gcov.flatMap(({ functions }) =>
    functions[0].counters.map(({ kind }) => kind),
  );
  expect(kinds).toEqual(expect.arrayContaining([0, 8, 9]));
  app.edit('pgokit.toml', flags, '');
  const { result } = await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.match).toBe(1);
});

test("LLVM's temporal traces and vtable values reach the optimized build", async () => {
  const options = '-mllvm -enable-vtable-value-profiling -mllvm -pgo-temporal-instrumentation';
  const app = project({
    'main.cpp': `struct Base { virtual int get() = 0; };
      struct Only : Base { int get() override { return 0; } } only;
      Base *volatile chosen = &only;
      int main() { for (int n = 0; n < 500; n++) chosen->get(); }`,
    'build.sh': `clang++-22 -O2 ${options} -c main.cpp && clang++-22 main.o -o app`,
  });
  await app.pgokit('instrument', '--', 'sh', 'build.sh');
  await app.pgokit('train', '--', './app');
  await app.pgokit('optimize', '--', 'sh', 'build.sh');
  const profile = /-fprofile-use=(\S+\.profdata)/.exec((await app.pgokit('explain', 'main.cpp')).stdout)[1];
  const shown = await app.sh(
    `llvm-profdata-22 show --all-functions --show-vtables --temporal-profile-traces ${profile}`,
  );
  expect(shown).toMatch(/Trace 0 .*\n +main\n +_ZN4Only3getEv/);
  expect(shown).toMatch(/VTable Results:\s+\[ +0, .*, +500 \]/);
  expect(savedCounts(app).llvm.functions.find(({ name }) => name === 'main').sites[2]).toEqual([
    { seen: [['_ZTV4Only', 500]] },
  ]);
});

test("a source whose name holds nvcc's process id keeps its profile", async () => {
  const app = project({
    ...C_PROGRAM,
    'like-nvcc.sh': `source=$SCRATCH/$(printf tmpxft_%08x_00000000-6_work.cudafe1.c $$)
      { echo "/* $source */" && echo '# 1 "work.cu"' && cat work.c; } >"$source"
      gcc -O2 -ffunction-sections -c "$source" -o work.o && rm "$source"`,
    'pgokit.toml': config('sh like-nvcc.sh && gcc -O2 main.c work.o -o app -Wl,-Map=app.map'),
  });
  expect((await app.optimizes()).result.match).toBe(1);
  app.expectHot(`${OUT}/app.map`, 'work');
});
