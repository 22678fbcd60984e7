import { describe, expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, exercise, hotFunction, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';
import { calls, COUNTED, countsOf } from './support/saved-counts.js';

const HEADERS = ['dlfcn', 'pthread', 'signal', 'unistd', 'sys/stat', 'sys/wait']
  .map((name) => `#include <${name}.h>`)
  .join('\n');

describe.each(['gcc', 'clang-22'])('%s', (compiler) => {
  const counted = async (files, train, build = compileAll(compiler), env = {}) => {
    const app = project({ ...COUNTED, ...files, 'pgokit.toml': config(build, train) }, { env });
    await app.pgokit('instrument');
    await app.pgokit('train');
    return app;
  };

  test('every call is counted exactly once, however its process ends', async () => {
    const endings = [
      '_exit(0);',
      '_Exit(0);',
      'quick_exit(0);',
      'exit(0);',
      'execl("/bin/true", "true", (char *)0);',
      'execle("/bin/true", "true", (char *)0, environ);',
      'execvp("true", words);',
      'execv("/no/such/file", words); _exit(0);',
      'abort();',
      'raise(SIGTERM);',
      'kill(getpid(), SIGKILL);',
      '*(volatile int *)0 = 1;',
      'alarm(1); pause();',
      'int ends[2]; if (!pipe(ends)) close(ends[0]), _exit(write(ends[1], "", 1));',
      'signal(SIGUSR1, SIG_IGN); signal(SIGUSR1, SIG_DFL); sigqueue(getpid(), SIGUSR1, (union sigval){0}); pause();',
      'if (!daemon(1, 1)) exit(0);',
      'if (!vfork()) _exit(0); exit(0);',
      'if (!chdir("/") && !clearenv() && (getuid() || !setuid(65534))) exit(0);',
    ];
    const children = endings.map((ending) => `if (!fork()) { ${calls(1000)} ${ending} } wait(0);`);
    const app = await counted({
      'main.c': mainWith(`${calls(7)}\n${children.join('\n')}\n${calls(20)}`, HEADERS),
    });
    expect(countsOf(app, 'work')).toEqual([endings.length * 1000 + 27]);
  });

  test('the program sees its signals as it set them, and dies of the same ones', async () => {
    const body = `struct sigaction old;
      sigaction(SIGTERM, 0, &old);
      printf("%d %d ", old.sa_handler == SIG_DFL, signal(SIGINT, on_signal) == SIG_DFL);
      raise(SIGINT);
      signal(SIGHUP, SIG_IGN), raise(SIGHUP);
      int status, child = fork();
      if (!child) for (;;) pause();
      kill(child, SIGTERM), wait(&status);
      printf("%d %d\\n", caught, WIFSIGNALED(status) ? WTERMSIG(status) : -1);
      ${calls(5)}`;
    const handler = 'static volatile int caught; static void on_signal(int number) { caught = number; }';
    const app = await counted({ 'main.c': mainWith(body, `${HEADERS}\n${handler}`) });
    expect(await app.sh('./app')).toBe('1 1 2 15\n');
  });

  test("linked, loaded and unloaded libraries keep their counts through the program's _exit", async () => {
    const plugin = (name) =>
      `volatile unsigned ${name}_sink;\nunsigned ${name}(unsigned n) { ${name}_sink = n; return n; }\n`;
    const load = (name) =>
      `void *${name} = dlopen("./${name}.so", RTLD_NOW); for (int n = 0; n < 300; n++) ((unsigned (*)(unsigned))dlsym(${name}, "${name}"))(n);`;
    const shared = (source, output) =>
      `${compiler} -O2 -shared -fPIC ${source} -o ${output} -Wl,--version-script=exports`;
    const app = await counted(
      {
        'kept.c': plugin('kept'),
        'closed.c': plugin('closed'),
        exports: '{ global: *work*; *kept*; *closed*; local: *; };',
        'main.c': mainWith(
          `${calls(100)} ${load('closed')} dlclose(closed); ${load('kept')} _exit(0);`,
          HEADERS,
        ),
      },
      undefined,
      [
        shared('work.c', 'libwork.so'),
        shared('kept.c', 'kept.so'),
        shared('closed.c', 'closed.so'),
        `${compiler} -O2 main.c ./libwork.so -o app`,
      ].join(' && '),
    );
    expect(['work', 'kept', 'closed'].map((name) => countsOf(app, name))).toEqual([[100], [300], [300]]);
  });

  test('threads lose no counts', async () => {
    const thread = `static void *spin(void *unused) { ${calls(3_000_000)} return unused; }`;
    const body =
      'pthread_t threads[4]; for (int i = 0; i < 4; i++) pthread_create(threads + i, 0, spin, 0); for (int i = 0; i < 4; i++) pthread_join(threads[i], 0);';
    const app = project({
      ...COUNTED,
      'main.c': mainWith(body, `${HEADERS}\n${thread}`),
      'pgokit.toml': config(compileAll(compiler, '-pthread')),
    });
    await app.optimizes();
    expect(countsOf(app, 'work')).toEqual([12_000_000]);
  });

  test("a harness's environment and folder, a % in the path, and runs during the build change nothing", async () => {
    const train = `run = "mkdir -p elsewhere && cd elsewhere && env -i ../app && LLVM_PROFILE_FILE=/dev/null ../app"`;
    const files = {
      ...COUNTED,
      'main.c': mainWith(calls(50)),
      'pgokit.toml': config(`${compileAll(compiler)} && ./app`, train),
    };
    const app = project(files, { name: '100%p done', env: { GCOV_PREFIX: '/nowhere' } });
    await app.optimizes();
    expect(countsOf(app, 'work')).toEqual([100]);
  });

  // It has an indirect call, which LLVM's own way to survive SIGKILL cannot record.
  const server = (setUp) =>
    mainWith(
      `int (*volatile indirect)(void) = getpid; indirect();
      ${setUp} mkfifo("requests", 0600), mkfifo("replies", 0600);
      for (;;) {
        FILE *pipe = fopen("requests", "r");
        unsigned size = 0;
        if (fscanf(pipe, "%u", &size) != 1) return 1;
        fclose(pipe);
        ${calls('size')}
        pipe = fopen("replies", "w"), fputs("done\\n", pipe), fclose(pipe);
      }`,
      HEADERS,
    );
  const REQUEST = 'echo 5000 >requests && cat replies && rm replies';

  test.each([
    ['has no handler', ''],
    ['ignores SIGTERM', 'signal(SIGTERM, SIG_IGN);'],
    ['leaves its process group', 'if (daemon(1, 0)) return 1;'],
  ])('a server that %s gives its counts, and is not left running', async (_, setUp) => {
    const app = await counted(
      { 'main.c': server(setUp) },
      `serve = '"$PWD/app"'\nready = "test -p replies"\nrun = "${REQUEST}"`,
    );
    expect(countsOf(app, 'work')).toEqual([5000]);
    expect(await app.sh('pgrep -c -r RSD -f "^$PWD/app" || true')).toBe('0\n');
  });

  test('a server that its own script kills outright still gives a profile', async () => {
    const requests = 'for n in 1 2 3; do echo 5000 >requests && cat replies && sleep 0.3; done; rm replies';
    const script = `./app & until test -p replies; do sleep 0.01; done; ${requests}; sleep 0.7; kill -9 $!`;
    const app = await counted({ 'main.c': server('') }, `run = "${script}"`);
    // What runs during a save is lost, so a request may be missing in part. None may be counted twice.
    const [count] = countsOf(app, 'work');
    expect(count).toBeGreaterThanOrEqual(5000);
    expect(count).toBeLessThanOrEqual(15000);
    app.diagnostic('killed-outright');
  });

  test("weight sets a workload's share, however long it ran", async () => {
    const files = {
      'work.c': `${COUNTED['work.c']}unsigned other(unsigned n) { sink = -n; return n; }\n`,
      'main.c': mainWith(
        `unsigned (*volatile chosen)(unsigned) = words[1][0] == 'w' ? work : other;
 for (int n = atoi(words[2]); n > 0; n--) chosen(n);`,
        'unsigned other(unsigned);',
      ),
    };
    const workloads = (first, second) =>
      `run = "./app w 1000"\n${first}\n[[train]]\nrun = "./app o 1000000"\n${second}`;
    const share = (app) => countsOf(app, 'work')[0] / countsOf(app, 'other')[0];
    expect(share(await counted(files, workloads('', '')))).toBe(0.001);
    expect(share(await counted(files, workloads('weight = 3', '')))).toBeCloseTo(3, 1);
  });

  test('a damaged raw file is set aside and named, and the rest still count', async () => {
    const cut = `for file in $(find "$(grep -aoE '/tmp/pgokit-[0-9]+/counts-[0-9a-f]+' app | head -1)" -name '*.profraw' -o -name '*work*.gcda'); do truncate -s 70 "$file"; done`;
    const app = await counted(
      { 'main.c': mainWith(calls(10)), 'cut.sh': cut, 'second.c': 'int main(void) { return 0; }\n' },
      'run = "./app && sh cut.sh && ./second"',
      `${compileAll(compiler)} && ${compiler} -O2 second.c -o second`,
    );
    expect(app.diagnostic('damaged-counts').message).toContain('.pgokit/damaged/');
    expect(countsOf(app, 'work')).toBeUndefined();
    expect(countsOf(app, 'main')).toBeDefined();
  });

  test('code that the training never reaches keeps its vector loop', async () => {
    const unused =
      'void unused(int *restrict to, const int *restrict from, int size) { for (int i = 0; i < size; i++) to[i] += from[i] * 5; }\n';
    const app = project({
      ...C_PROGRAM,
      'work.c': hotFunction() + unused,
      'pgokit.toml': config(compileAll(compiler, '-O3')),
    });
    await app.optimizes();
    app.expectHot(`${OUT}/app.map`, 'work');
    expect(await app.sh(`objdump -d --disassemble=unused ${OUT}/app`)).toMatch(/padd/);
  });

  test('a function that a resolver picks at load time does not crash the instrumented program', async () => {
    const ifunc = `static int plain(void) { return 4; }
      static int (*pick(void))(void) { return plain; }
      int picked(void) __attribute__((ifunc("pick")));`;
    const app = project({
      ...C_PROGRAM,
      'main.c': mainWith(`printf("%d\\n", picked()); ${exercise()}`, ifunc),
      'pgokit.toml': config(compileAll(compiler, '-Wl,-z,now')),
    });
    const { result } = await app.optimizes();
    expect(result.match).toBe(1);
  });
});

test('calls to many targets do not make the program complain on stderr', async () => {
  const numbers = (count) => Array.from({ length: count }, (_, index) => index);
  const targets = numbers(6)
    .map((n) => `static int f${n}(void) { return ${n}; }`)
    .join('\n');
  const table = `static int (*volatile table[])(void) = {${numbers(6).map((n) => `f${n}`)}};`;
  const app = project({
    'main.c': mainWith(
      `for (int n = 0; n < 6; n++) { ${'table[n]();'.repeat(300)} }`,
      `${targets}\n${table}`,
    ),
  });
  await app.pgokit('instrument', '--', 'clang-22', '-O2', 'main.c', '-o', 'app');
  expect(await app.sh('./app 2>&1')).toBe('');
});

test('a workload that adds no counts is named', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc'), 'run = "./app"\n[[train]]\nname = "forgetful"\nrun = "true"'),
  });
  expect((await app.fails('no-counts', 'run')).message).toContain('forgetful');
});

test('env, cwd, status and timeout apply to a workload', async () => {
  const workload = `run = 'test "$GREETING" = hello && ../app && exit 3'\ncwd = "inner"\nenv = { GREETING = "hello" }\nstatus = [0, 3]`;
  const app = project({ ...C_PROGRAM, 'inner/keep': '', 'pgokit.toml': config(compileAll('cc'), workload) });
  await app.optimizes();
  app.write({
    'pgokit.toml': config(
      compileAll('cc'),
      `run = 'setsid sh -c "sleep 600; : $SCRATCH" & sleep 600'\ntimeout = "300ms"`,
    ),
  });
  expect((await app.fails('workload-failed', 'run')).message).toContain('time limit');
  expect(await app.sh('pgrep -c -r RSD -f "sleep 600; : $SCRATCH" || true')).toBe('0\n');
});

test.each([
  ['serve = "echo port in use >&2; exit 9"\nready = "false"', /status 9/],
  ['serve = "sleep 600"\nready = "false"\ntimeout = 0.3', /not ready/],
])('a server that does not come up is a clear error', async (keys, message) => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(compileAll('cc'), `${keys}\nrun = "./app"`) });
  expect((await app.fails('workload-failed', 'run')).message).toMatch(message);
});
