import { expect, test } from 'vitest';
import { REMEDY_NAMES } from '../src/ingredients/remedies.ts';
import { remediesOf } from '../src/overrides/cures.ts';
import {
  C_PROGRAM,
  compileAll,
  config,
  D_WORK,
  exercise,
  hotFunction,
  mainWith,
  RUST_WORK,
  SCORES_LTO,
} from './support/programs.js';
import { OUT, project } from './support/project.js';

const PARTS = ['a', 'b', 'c', 'd'];

/**
 * Four files, and a compiler that gets some wrong when `trigger` is among its flags. `wrong` maps each of those to the
 * flag that prevents it. The build needs each compile's dependency file, as Automake's does. `also` is more of the
 * compiler's script.
 */
function planted(compiler, wrong, { trigger = '-fprofile-use', train, top, recipe = '', also = '' } = {}) {
  const rules = Object.entries(wrong).map(
    ([part, flag]) =>
      `case " $* " in *"${flag ?? 'no-flag'}"*) ;; *" ${part}.c "*) case "$*" in *${trigger}*) off=1 ;; esac ;; esac`,
  );
  const app = project({
    ...Object.fromEntries(
      PARTS.map((part) => [
        `${part}.c`,
        hotFunction(`work_${part}`).replace('return total;', 'return total + OFF;'),
      ]),
    ),
    'main.c': mainWith(
      PARTS.map((part) => exercise(`work_${part}`, '2000')).join('\n'),
      PARTS.map((part) => `unsigned work_${part}(unsigned);`).join('\n'),
    ),
    Makefile: `app: main.o ${PARTS.map((part) => `${part}.o`).join(' ')} ; ${compiler} -o $@ $^ -Wl,-Map=app.map
%.o: %.c ; ${compiler} -O2 -ffunction-sections -MD -MF $*.tmp -c $< -o $@ && mv $*.tmp $*.dep\n`,
    [`../bin/${compiler}`]: `#!/bin/sh
off=0
${rules.join('\n')}
${also}
case " $* " in *" -c d.c "*) echo "$*" >>"$SCRATCH/compiles" ;; esac
exec /usr/bin/${compiler} -DOFF=$off "$@"\n`,
    'pgokit.toml': `${config('make', train, top)}${recipe}`,
  });
  app.env.PATH = `${app.path('../bin')}:${app.env.PATH}`;
  return app;
}

async function expectRight(app, program = `${OUT}/app`) {
  const plain = app.checkout('plain');
  await plain.sh('make -B');
  expect(await app.sh(program)).toBe(await plain.sh('./app'));
}

test.each([
  ['gcc', '-fno-unroll-loops'],
  ['clang-22', '-unroll-max-count'],
])(
  '%s: two miscompiled files are found and cured, and the profile carries the cures',
  async (compiler, flag) => {
    const app = planted(compiler, { b: flag, c: undefined });
    const { result } = await app.optimizes('--save-profile', '../saved');
    expect(result.cures).toEqual([
      { against: 'profile', files: ['b.c'], flags: expect.arrayContaining([expect.stringContaining(flag)]) },
      { against: 'profile', files: ['c.c'], flags: [] },
    ]);
    const { message, detail } = app.diagnostic('cured');
    expect(message).toMatch(
      /`\.\/app` does not give.*b\.c with .*unroll.*c\.c without the profile.*in the compiler/,
    );
    await expectRight(app);
    app.expectHot(`${OUT}/app.map`, 'work_a', 'work_b', 'work_d');
    expect(app.isHot(`${OUT}/app.map`, 'work_c')).toBe(false);
    const [baseline, failed] = /Compare (\S+) and (\S+)\.$/.exec(detail).slice(1);
    expect(app.read(failed)).not.toBe(app.read(baseline));
    // Three builds and the cured one, and once for each way that some twenty trials treated it.
    expect(app.read('../compiles').trim().split('\n').length).toBeLessThan(13);

    await app.pgokit('optimize', '--profile', '../saved');
    app.diagnostic('cures-applied');
    expect(await app.sh('./app')).toBe(await app.sh(`${OUT}/app`));
    app.expectHot('app.map', 'work_b');
  },
);

test('`--write` keeps a cure of LTO as an override, and the next run needs no search', async () => {
  const app = planted('gcc', { c: undefined }, { trigger: '-flto', recipe: '[recipe]\nlto = "full"\n' });
  await app.pgokit('run', '--no-measure', '--write');
  expect(app.read('pgokit.toml')).toMatch(/\[\[override\]\]\nfiles = \["c\.c"\]\nspare = \["lto"\]\n$/);
  const { result } = await app.optimizes();
  expect(result.stages.map(({ name }) => name)).not.toContain('cure');
  expect(result.match).toBe(1);
  expect(app.read(`${OUT}/app.map`)).toContain('ltrans');
  await expectRight(app);
});

test('a failure that comes in every third run is still traced to its file', async () => {
  const app = planted(
    'gcc',
    { b: '-fwrapv' },
    { top: 'test = "sh check.sh"', train: 'run = "./app >/dev/zero"' },
  );
  const plain = app.checkout('plain');
  app.write({
    'right.txt': await plain.sh('make -s && ./app'),
    'check.sh': `./app | cmp -s - right.txt && exit
echo >>"$SCRATCH/wrong-runs"
test $(($(wc -l <"$SCRATCH/wrong-runs") % 3)) != 1`,
  });
  const { result } = await app.optimizes();
  expect(result.cures).toEqual([{ against: 'profile', files: ['b.c'], flags: ['-fwrapv'] }]);
  expect(app.diagnostic('cured').message).toContain('It failed in 3 of 9 more runs');
  await expectRight(app);
});

test('where only the loss of the profile would help, the error has the file and a command that shows the failure', async () => {
  const app = project({
    ...C_PROGRAM,
    'build.sh': `cc -O2 -ffunction-sections -c work.c
cc -O2 -DHOT=$(grep -c text.hot work.o) main.c work.o -o app -Wl,-Map=app.map`,
    'main.c': mainWith(`${exercise()} if (HOT) return 7;`),
    'pgokit.toml': config('sh build.sh'),
  });
  const { message, fix } = await app.fails('output-differs', 'run', '--no-measure');
  expect(message).toMatch(/The file work\.c is to blame, of 2\. No flag fixes it/);
  expect(app.has(`${OUT}/app`)).toBe(false);
  const [, command] = /clean tree: pgokit (.*)/.exec(fix);
  expect((await app.start('sh', ['-c', `"$PGOKIT" ${command}`]).done).status).toBe(7);

  const redirected = await app.start('sh', ['-c', '"$PGOKIT" run --no-measure <build.sh']).done;
  expect(redirected.said).toContain('To see it again, run this command');

  const { message: unsearched } = await app.fails('output-differs', 'run', '--cure-budget', '0');
  expect(unsearched).not.toContain('to blame');
  const { message: late } = await app.fails('output-differs', 'run', '--cure-budget', '1ms');
  expect(late).toMatch(/used up its .* `cure_budget`/);
});

test('a miscompiled generator is blamed, and not the file that includes what it wrote', async () => {
  const app = planted('gcc', { a: '-ffp-contract=off' });
  app.write({
    'gen.c': mainWith(exercise('work_a', '20'), 'unsigned work_a(unsigned);'),
    'main.c': mainWith(
      `volatile unsigned unused = work_a(9000); printf("%llu\\n", 0ull +\n#include "table.h"\n);`,
      'unsigned work_a(unsigned);',
    ),
    Makefile: `app: main.o a.o ; gcc -o $@ $^ -Wl,-Map=app.map
main.o: table.h
table.h: gen.o a.o ; gcc -o gen $^ && ./gen >$@ && rm gen
%.o: %.c ; gcc -O2 -c $< -o $@\n`,
  });
  const { result, said } = await app.optimizes();
  expect(result.cures).toEqual([{ against: 'profile', files: ['a.c'], flags: ['-ffp-contract=off'] }]);
  expect(said.match(/\S+ is to blame/g)).toEqual(['a.c is to blame']);
  await expectRight(app);
});

test('an optimized build that never ends is stopped', async () => {
  const app = project({
    ...C_PROGRAM,
    'build.sh': `cc -O2 -ffunction-sections -c work.c
cc -O2 -DHOT=$(grep -c text.hot work.o) main.c work.o -o app -Wl,-Map=app.map`,
    'main.c': mainWith(`${exercise()} while (HOT) pause();`, '#include <unistd.h>'),
    'pgokit.toml': config('sh build.sh', 'run = "./app"\ntimeout = 4', 'cure_budget = 0'),
  });
  const { message } = await app.fails('workload-failed', 'run', '--no-measure');
  expect(message).toMatch(/stopped at its time limit of .* in the optimized build/);
});

test('a build that differs each time blames no file', async () => {
  const app = project({
    ...C_PROGRAM,
    'main.c': mainWith(`${exercise()} printf("%d\\n", BUILD);`),
    'build.sh': `echo >>"$SCRATCH/builds"
cc -O2 -DBUILD=$(wc -l <"$SCRATCH/builds") main.c work.c -o app -Wl,-Map=app.map`,
    'pgokit.toml': config('sh build.sh'),
  });
  const { message } = await app.fails('output-differs', 'run', '--no-measure');
  expect(message).toMatch(
    /also fails when no file is built with the profile, so the profile is not the cause\.$/,
  );
});

test('a function that the program reads is kept from BOLT, and the rest is rearranged', async () => {
  const app = project({
    ...C_PROGRAM,
    'main.c': mainWith(
      `${exercise()} ${exercise('fixed')} void *volatile code = fixed;
  if (__builtin_memcmp(code, "\\x8d\\x47\\x01\\x85\\xff\\x74\\x02\\xff\\xc0\\xc3", 10)) return 9;`,
      '__attribute__((naked, noinline, no_profile_instrument_function)) static unsigned fixed(unsigned n) { __asm__("lea 1(%rdi), %eax; test %edi, %edi; jz 1f; inc %eax; 1: ret"); }',
    ),
    'pgokit.toml': `${config('clang-22 -O2 main.c work.c -o app -Wl,-Map=app.map')}[recipe]\nbolt = true\n`,
  });
  const { result } = await app.pgokit('run', '--no-measure', '--write');
  expect(result.cures).toEqual([{ against: 'bolt', functions: ['fixed'], flags: [] }]);
  expect(app.read('pgokit.toml')).toMatch(/bolt_skip = \[ "fixed" \]/);
  expect(await app.sh(`${OUT}/app && objdump -t ${OUT}/app`)).toMatch(/ \.text\s.* work$/m);
});

test('BOLT gets counts from a static position-independent program', async () => {
  const build = 'gcc -O2 -fPIE -static-pie main.c work.c -o app -Wl,-Map=app.map';
  const app = project({ ...C_PROGRAM, 'pgokit.toml': `${config(build)}[recipe]\nbolt = true\n` });
  await app.optimizes();
  expect(await app.sh(`${OUT}/app && readelf -SW ${OUT}/app`)).toContain('.bolt.org.text');
});

test('an instrumented build that crashes is cured, and its file still gets a profile', async () => {
  const app = planted(
    'gcc',
    { d: '-fno-profile-values' },
    { trigger: '-fprofile-generate', train: 'run = "./app | cmp - right.txt"' },
  );
  app.write({ 'right.txt': await app.checkout('first').sh('make -s && ./app') });
  const { result } = await app.optimizes();
  expect(result.cures).toEqual([
    { against: 'instrumentation', files: ['d.c'], flags: ['-fno-profile-values'] },
  ]);
  expect(result.match).toBe(1);
  app.expectHot(`${OUT}/app.map`, 'work_d');
});

test('a file that compiles with its profile only when loops are not copied keeps the profile', async () => {
  const app = project({
    'main.c': mainWith(exercise()),
    'work.c': `unsigned cells[64];
unsigned work(unsigned n) {
  for (unsigned at = 0; at < n % 64; at++) __asm__ volatile("only_once: incl %0" : "+m"(cells[at]) : : "cc");
  return cells[n % 64];
}\n`,
    'pgokit.toml': config('gcc -O2 -ffunction-sections main.c work.c -o app -Wl,-Map=app.map'),
  });
  const { result } = await app.optimizes();
  expect(result.cures).toMatchObject([
    { files: ['work.c'], flags: ['-fno-unroll-loops', '-fno-peel-loops'] },
  ]);
  expect(app.diagnostic('cured').detail).toMatch(/only_once.* already defined/);
  app.expectHot(`${OUT}/app.map`, 'work');
});

/** GCC inlines `step` in the instrumented build, and not under -fprofile-use. */
const WITH_PRAGMA = {
  'work.c': `#pragma GCC push_options
#pragma GCC optimize("O2")
static inline unsigned step(unsigned x) { if (x & 1) x = x * 3 + 1; return x >> 1; }
#pragma GCC pop_options
unsigned work(unsigned n) { unsigned sum = 0; while (n-- % 64) sum += step(n ^ sum); return sum; }\n`,
  'main.c': mainWith(exercise()),
  'pgokit.toml': config(compileAll('gcc')),
};

const trainings = ({ stages }) => stages.filter(({ name }) => name === 'training').length;

test('an unchanged file that loses its counts is cured by a second training', async () => {
  const app = project(WITH_PRAGMA);
  const { result } = await app.optimizes();
  expect(result.cures).toEqual([{ against: 'profile', files: ['work.c'], flags: ['-fno-early-inlining'] }]);
  expect(result.diagnostics.map(({ id }) => id)).toEqual(['cured']);
  expect([result.match, trainings(result)]).toEqual([1, 2]);
  app.expectHot(`${OUT}/app.map`, 'work');
});

test('a small loss costs no second training', async () => {
  const app = project({
    ...WITH_PRAGMA,
    'main.c': mainWith(`${exercise('work', '9')} ${exercise('busy')}`, hotFunction('busy')),
  });
  const { result } = await app.optimizes();
  expect([app.unit('work.c').profile, trainings(result)]).toEqual(['stale', 1]);
  app.expectHot(`${OUT}/app.map`, 'busy');
});

test('if the cure for lost counts breaks the build, the first profile is delivered', async () => {
  const app = project({
    ...WITH_PRAGMA,
    'main.c': mainWith(`${exercise()} ${exercise('busy')}`, hotFunction('busy')),
    '../bin/gcc': '#!/bin/sh\ncase "$*" in *-fno-early-inlining*) exit 1 ;; esac\nexec /usr/bin/gcc "$@"\n',
  });
  app.env.PATH = `${app.path('../bin')}:${app.env.PATH}`;
  const { result, said } = await app.optimizes();
  expect(said).toContain('That cure fails');
  expect(result.cures).toEqual([]);
  app.expectHot(`${OUT}/app.map`, 'busy');
});

test('dead code that names an undefined symbol does not cost its file the profile', async () => {
  const app = project({
    ...C_PROGRAM,
    'work.c': `${hotFunction()}unsigned absent(void);\nunsigned unused(void) { return absent(); }\n`,
    'pgokit.toml': config(compileAll('clang-22', '-Wl,--gc-sections'), undefined, 'cure_budget = 0'),
  });
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
});

test('coroutines get their true counts under Clang 14, whose counters break tail calls', async () => {
  const app = project({
    'app.cpp': `#include <coroutine>
struct Step {
  struct promise_type {
    Step get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
};
struct Again : std::suspend_always {
  std::coroutine_handle<> await_suspend(std::coroutine_handle<> self) { return self; }
};
volatile int odd;
extern "C" __attribute__((noinline)) void work(int n) { if (n % 2) odd = n; }
__attribute__((noinline)) Step loop() { for (int n = 0; n < 1000000; n++) { co_await Again{}; work(n); } }
int main() { loop(); __builtin_printf("%d\\n", odd); }\n`,
    'pgokit.toml': config(
      'clang++-14 -std=c++20 -O2 -ffunction-sections app.cpp -o app -Wl,-Map=app.map',
      undefined,
      'cure_budget = 0',
    ),
  });
  const { result } = await app.optimizes();
  expect(result.match).toBe(1);
  expect(await app.sh(`${OUT}/app`)).toContain('999999');
  app.expectHot(`${OUT}/app.map`, 'work');
});

test('tune cures a recipe once, and writes the cure with the winner', async () => {
  const bench = `run = "./app"\n${SCORES_LTO}`;
  const app = planted(
    'gcc',
    { c: '-fno-strict-aliasing' },
    {
      trigger: '-flto',
      train: bench,
      recipe: '[measure]\ntime = "50ms"\n[tune]\nchange_compiler = false\n',
    },
  );
  // Two recipes with LTO have then been measured.
  const { result, said } = await app.tuneUntil(/(measure PGO [^\n]*LTO[^]*?x: [^]*?){2}/, {
    args: ['--write'],
  });
  expect(result.recipe.lto).toBe('full');
  expect(said.match(/It passes with this cure/g)).toHaveLength(1);
  expect(app.read('pgokit.toml')).toMatch(
    /files = \["c\.c"\]\nwhen = \{ compiler = "gcc" \}\nadd = \["-fno-strict-aliasing"\]/,
  );
  await expectRight(app);
});

test.each([
  ['gcc', 'gcc -O2 -flto -c work.c'],
  ['clang', 'clang-22 -O2 -Werror -flto -c work.c'],
  ['clang-cl', 'clang-cl-22 /O2 /WX /c plain.c'],
  ['rustc', 'rustc -O --crate-type=lib work.rs'],
  ['ldc', 'ldc2 -O2 -c work.d'],
])('%s takes the flags of its remedies', async (family, command) => {
  const app = project({
    ...C_PROGRAM,
    'plain.c': 'int one(void) { return 1; }',
    'work.rs': RUST_WORK,
    'work.d': D_WORK,
  });
  // Debian's LDC has LLVM 14, which cannot limit a frame.
  const names = REMEDY_NAMES.filter((name) => family !== 'ldc' || name !== 'small-frames');
  const flags = names.flatMap((name) => remediesOf(family)[name] ?? []);
  expect(flags.length).toBeGreaterThan(4);
  await app.sh(`${command} ${flags.join(' ')}`);
});
