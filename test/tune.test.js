import fs from 'node:fs';
import { expect, test } from 'vitest';
import {
  C_PROGRAM,
  config,
  exercise,
  hotFunction,
  mainWith,
  makefile,
  RUST_WORK,
  SCORES_LTO,
  tiedTraining,
} from './support/programs.js';
import { CLI, OUT, project, until } from './support/project.js';

/** `helper` is in another file than its caller, so only link-time optimization can inline it. */
const SPLIT = {
  'main.c': mainWith(`${exercise()} ${exercise('helper')}`, 'unsigned helper(unsigned);'),
  'work.c': `${hotFunction()}unsigned helper(unsigned n) { return n ^ 5; }\n`,
};

const following = (recipe, compiler, files = {}) =>
  project({
    ...SPLIT,
    Makefile: makefile(compiler),
    'pgokit.toml': `${config('make')}[recipe]\n${recipe}`,
    ...files,
  });

test.each([
  ['gcc', 'full'],
  ['clang-22', 'thin'],
  ['clang-22', 'full'],
])('%s with %s LTO inlines across an archive, with every switch on', async (compiler, lto) => {
  const app = following(
    `lto = "${lto}"\nlevel = 3\nswitches = ["warm", "inlining", "dispatch", "placement", "splitting", "alignment"]`,
    compiler,
  );
  const { result } = await app.optimizes();
  const symbols = await app.sh(`nm ${OUT}/app`);
  expect(await app.sh(`objdump -d ${OUT}/app`)).not.toMatch(/call.*<helper>/);
  expect(parseInt(/^(\w+) t work$/im.exec(symbols)[1], 16) % 64).toBe(0);
  expect(result).toMatchObject({ match: 1, diagnostics: [] });
  expect((await app.pgokit('explain', 'work.c')).stdout).toMatch(
    /instrumented[^]*added by the recipe: -O3[^]*optimized[^]*added by the recipe: -O3/,
  );
});

test.each([
  ['[]', false],
  ['["unreached"]', true],
])(
  'with the switches %s, whether GCC keeps a loop that the training passed by out of the cold section',
  async (switches, isKept) => {
    const app = following(`level = 3\nswitches = ${switches}`, 'gcc', {
      'main.c': `int numbers[999];
__attribute__((noipa)) int pick(int which) {
  if (which == 7) for (int n = 0; n < 999; n++) numbers[n] += which * n;
  return which;
}
int main(void) { for (int n = 10; n < 99999; n++) pick(n); }`,
    });
    await app.optimizes();
    expect(!(await app.sh(`nm ${OUT}/app`)).includes('pick.cold')).toBe(isKept);
  },
);

test('Rust gets LTO and one codegen unit without a change of its symbols', async () => {
  const app = project({
    'Cargo.toml': '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n',
    'src/lib.rs': RUST_WORK,
    'src/main.rs': 'fn main() { println!("{}", (0..20000).map(|n| app::rust_work(n) as u64).sum::<u64>()); }',
    'pgokit.toml':
      'build = "cargo build --release --offline"\n[[train]]\nrun = "target/release/app"\n[recipe]\nrust_lto = "full"\ncodegen_units = 1\n',
  });
  const { result } = await app.optimizes();
  // LTO makes the standard library's functions local.
  expect(await app.sh(`nm -C ${OUT}/target/release/app | grep -c ' T core::' || true`)).toBe('0\n');
  expect(result.match).toBe(1);
});

test.each([
  ['gcc', 'clang-22', 'clang version 22'],
  ['clang-22', 'gcc', 'only GCC'],
])('a build for %s is given %s, and its configure checks see that', async (own, other, signature) => {
  const build = `echo __clang_major__ | ${own} -E -P - >checked && make`;
  const app = following('', own, {
    'pgokit.toml': `${config(build).replace('"app",', '"app", "checked",')}[recipe]\ncompiler = "${other}"`,
  });
  await app.optimizes();
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(/clang version 22/.exec(app.read(`${OUT}/app`))?.[0] ?? 'only GCC').toBe(signature);
  expect(app.read(`${OUT}/checked`).trim()).toBe(other === 'gcc' ? '__clang_major__' : '22');
});

function replacingGcc(script) {
  const app = following('compiler = "clang-22"', 'gcc', { 'bin/gcc': `#!/bin/sh\n${script}\n` });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  return app;
}

test('Clang gets the hardening that is built into the GCC that it replaces', async () => {
  const app = replacingGcc('exec /usr/bin/gcc -fstack-protector-all -D_FORTIFY_SOURCE=2 -Wl,-z,now "$@"');
  await app.optimizes();
  const described = await app.sh(`readelf -dW --dyn-syms -p .comment ${OUT}/app`);
  for (const sign of ['clang version 22', 'BIND_NOW', '__stack_chk_fail', '__printf_chk'])
    expect(described).toContain(sign);
});

test('a recipe that would still cost some hardening is refused', async () => {
  const app = replacingGcc(
    'case " $* " in *" -c "*) set -- -fstack-protector-all "$@" ;; esac; exec /usr/bin/gcc "$@"',
  );
  expect((await app.fails('hardening-lost', 'run', '--no-measure')).message).toContain('stack protection');
});

test.each([
  ['gcc -std=c11', 'clang-22', 'return a * b + c;'],
  ['clang-22', 'gcc', 'double product = a * b; return product + c;'],
])('what %s does not fuse, %s does not either', async (own, other, body) => {
  const build = `${own} -O2 -mfma -c sum.c && ${own} -O2 main.c work.c sum.o -o app`;
  const app = project({
    ...C_PROGRAM,
    'sum.c': `double sum(double a, double b, double c) { ${body} }`,
    'pgokit.toml': `build = "${build}"\n[[train]]\nrun = "./app"\n[recipe]\ncompiler = "${other}"`,
  });
  await app.optimizes();
  expect(await app.sh(`objdump -d --disassemble=sum ${OUT}/app`)).toMatch(/vmulsd[^]*vaddsd/);
});

test.each(['', 'lto = "thin"'])(
  'context-sensitive counts tell the callers of an inlined function apart: %s',
  async (lto) => {
    const source = `#include <stdio.h>
static volatile unsigned sink, rounds = 50000;
__attribute__((noinline)) void left(void) { sink = 1; }
__attribute__((noinline)) void right(void) { sink = 2; }
static void choose(unsigned which) { ${'sink = sink * 3;'.repeat(20)} if (which) left(), sink++; else right(), sink--; }
__attribute__((noinline)) void first(unsigned n) { choose(n + 1); }
__attribute__((noinline)) void second(unsigned n) { choose(n >> 30); }
int main(void) { for (unsigned n = 0; n < rounds; n++) first(n), second(n); puts("done"); }`;
    const app = following(`context_sensitive = true\n${lto}`, 'clang-22', { 'main.c': source });
    await app.optimizes('--save-profile', '../saved');
    const likely = async (name) =>
      /<(left|right)>/.exec(
        await app.sh(`objdump -d --disassemble=${name} ${OUT}/app | grep -E 'call|jmp'`),
      )[1];
    expect([await likely('first'), await likely('second')]).toEqual(['left', 'right']);
    await app.sh('rm pgokit.toml');
    await app.pgokit('optimize', '--profile', '../saved', '--', 'make');
    await app.sh(`cmp app ${OUT}/app`);
  },
);

test.each([
  ['gcc', '-g', ''],
  ['clang-22', '-s', ''],
  ['gcc', '', '&& strip app libwork.so'],
])('BOLT rearranges a program and a library from %s %s %s', async (compiler, flags, after) => {
  const hardened = `${compiler} -O2 ${flags} -Wl,-z,now`;
  const build = `${hardened} -shared -fPIC work.c -o libwork.so && ${hardened} main.c -L. -lwork '-Wl,-rpath,$ORIGIN' -o app ${after}`;
  const app = project({
    ...SPLIT,
    'pgokit.toml': `build = "${build}"\n[[train]]\nrun = "./app && ./app"\n[recipe]\nbolt = true`,
  });
  const { result } = await app.optimizes('--save-profile', '../saved');
  expect(result.diagnostics.some(({ id }) => id === 'strip-with-llvm')).toBe(flags === '-g');
  await app.sh(build);
  expect(await app.sh(`${OUT}/app`)).toBe(await app.sh('./app'));
  for (const name of ['app', 'libwork.so']) {
    const headers = await app.sh(`readelf -SlW ${OUT}/${name}`);
    expect(headers).toMatch(/\.bolt\.org\.text[^]*GNU_STACK.* RW [^]*GNU_RELRO/);
    expect(headers.includes('.symtab')).toBe(flags === '-g');
    expect(fs.statSync(app.path(`${OUT}/${name}`)).size).toBeLessThan(100_000);
  }
  if (flags === '-g') {
    expect(
      await app.sh(
        `addr2line -e ${OUT}/libwork.so "$(nm ${OUT}/libwork.so | awk '$3 == "work" { print $1 }')"`,
      ),
    ).toContain(`${app.root}/work.c:`);
  }
  await app.pgokit('optimize', '--profile', '../saved');
  expect(await app.sh('./app && readelf -SW libwork.so')).toContain('.bolt.org.text');
});

test.each([
  ['Rust', 'rustc -O -Cstrip=symbols app.rs', 'run = "./app"'],
  ['D', 'ldc2 -O2 app.d', 'run = "./app"'],
  ['a program that ends by _exit', 'cc -O2 -DEND="_exit(0)" ending.c work.c -o app', 'run = "./app"'],
  [
    'a server',
    'cc -O2 -DEND="pause()" ending.c work.c -o app',
    'serve = "./app >up"\nready = "test -s up"\nrun = "rm up"',
  ],
])('BOLT gets counts from %s', async (_, build, workload) => {
  const app = project({
    ...C_PROGRAM,
    'app.rs': `${RUST_WORK}fn main() { println!("{}", (0..20000).map(|n| rust_work(n) as u64).sum::<u64>()); }`,
    'app.d':
      'import core.stdc.stdio;\nvoid main() { foreach (n; 0 .. 2000) printf(n % 7 ? "" : "%d\\n", n); }',
    'ending.c': mainWith(`${exercise()} puts("done"); fflush(stdout); END;`, '#include <unistd.h>'),
    'pgokit.toml': `build = '${build}'\nartifacts = ["app"]\n[[train]]\n${workload}\n[recipe]\nbolt = true`,
  });
  await app.optimizes();
  expect(await app.sh(`readelf -SW ${OUT}/app`)).toContain('.bolt.org.text');
  const { bolt } = JSON.parse(await app.sh('gunzip -c .pgokit/profile/counts-*'));
  expect(bolt.app).toMatch(/^1 \S*(work|_Dmain)\S* .* \d{4,}$/m);
});

test('BOLT gets past a jump through a fixed entry of a jump table, with no search for a cure', async () => {
  const app = project({
    ...C_PROGRAM,
    'main.c': mainWith(`${exercise()} printf("%d\\n", fixed());`, 'int fixed(void);'),
    'fixed.s': `.globl fixed; .type fixed, @function
fixed: .cfi_startproc
  movslq .Ltable+4(%rip), %rax; lea .Ltable(%rip), %rcx; add %rcx, %rax; jmp *%rax
.Lone: mov $1, %eax; ret
.Ltwo: mov $2, %eax; ret
  .cfi_endproc; .size fixed, .-fixed
.section .rodata
.Ltable: .long .Lone-.Ltable, .Ltwo-.Ltable
.section .note.GNU-stack, "", @progbits
`,
    'pgokit.toml': 'build = "cc -O2 *.c fixed.s -o app"\n[[train]]\nrun = "./app"\n[recipe]\nbolt = true',
  });
  await app.optimizes('--cure-budget', '0');
  expect(await app.sh(`readelf -SW ${OUT}/app && ${OUT}/app`)).toMatch(/\.bolt\.org\.text[^]*^2$/m);
});

test('BOLT instruments and optimizes the output of one link with LTO', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml':
      'build = "gcc -O2 -c *.c && gcc *.o -o app"\n[[train]]\nrun = "./app"\n[recipe]\nlto = "full"\nbolt = true',
  });
  await app.optimizes();
  const link = app
    .read('.pgokit/ledgers/run/optimized.jsonl')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
    .find((step) => step.link);
  expect(link.reuse).toEqual(expect.not.objectContaining({ miss: expect.any(String) }));
  expect(link.reuse.entry).toBeDefined();
  expect(await app.sh(`readelf -SW ${OUT}/app`)).toContain('.bolt.org.text');
});

test('compact BOLT leaves one copy of the code', async () => {
  const names = Array.from({ length: 40 }, (_, index) => `work${index}`);
  const app = project({
    'main.c': mainWith(
      names.map((name) => exercise(name, '500')).join('\n'),
      names.map((name) => hotFunction(name)).join(''),
    ),
    'pgokit.toml':
      'build = "cc -O2 -falign-functions=256 main.c -o app"\n[[train]]\nrun = "./app"\n[recipe]\nbolt = true\nbolt_compact = true',
  });
  await app.optimizes();
  await app.sh('cc main.c -o app');
  expect(await app.sh(`${OUT}/app`)).toBe(await app.sh('./app'));
  const sizeOf = async (section) =>
    Number(await app.sh(`size -A ${OUT}/app | awk '$1 == "${section}" { print $2 }'`));
  expect(await sizeOf('.bolt.org.text')).toBeLessThan((await sizeOf('.text')) / 2);
});

/** Built by Clang, it prints something else. */
const RIGGED = {
  ...C_PROGRAM,
  'main.c': mainWith(`${exercise()}\n#ifdef __clang__\n  puts("by Clang");\n#endif\n`),
  Makefile: makefile('gcc'),
  'pgokit.toml': `# mine\n${config('make')}${SCORES_LTO}[measure]\ntime = "50ms"\n`,
};

test('tune drops what misbehaves, keeps what is faster, and `run` follows what it wrote', async () => {
  const app = project(RIGGED);
  const { result, stdout } = await app.pgokit('tune', '--write', '--budget', '10m', '--cure-budget', '0');
  expect(result).toMatchObject({
    delivered: 'optimized',
    recipe: { lto: 'full' },
    speedup: { verdict: 'faster' },
  });
  expect(result.recipes.filter(({ outcome }) => outcome === 'won')).toHaveLength(1);
  expect(result.recipes.find(({ name }) => name.includes('clang'))).toMatchObject({
    outcome: 'dropped',
    reason: expect.stringMatching(/its stdout differs.*by Clang/),
  });
  expect(stdout).toMatch(/^PGO \+ .*full LTO.* [\d.]+x \([\d.]+ to [\d.]+\) +[\d.]+ kB +[\d.]+ s +won$/m);
  expect(stdout).toMatch(/^winner with \w+ .*leader$/m);
  expect(app.read(`${OUT}/app.map`)).toContain('ltrans');
  expect(app.diagnostic('allocator-measured').message).toMatch(
    /jemalloc measured [\d.]+x .* peak memory from/,
  );
  expect(result.recipe.allocator).toBeUndefined();
  expect(app.diagnostic('measured-on-search').message).toContain('also chose the winner');
  expect(app.read('.pgokit/report.html')).toMatch(/class="strip won"><span>PGO \+ [^<]*full LTO/);
  expect(app.read('pgokit.toml')).toMatch(/^# mine\n[^]*\[recipe\][^]*lto = "full"/);
  await app.optimizes();
  expect(app.read(`${OUT}/app.map`)).toContain('ltrans');
}, 660_000);

test('with change_compiler = false the other compiler is never tried, and equal code is not measured', async () => {
  const app = project({
    'main.c': 'int main(void) { return 0; }',
    'pgokit.toml': `build = "cc -O2 main.c -o app -Wl,-rpath,$PWD"\n${tiedTraining('./app')}[tune]\nchange_compiler = false\n[measure]\ntime = "50ms"`,
  });
  const { recipes } = (await app.pgokit('tune', '--budget', '10m')).result;
  expect(recipes.filter(({ recipe }) => recipe.compiler)).toEqual([]);
  expect(recipes.map(({ reason }) => reason)).toContain('the same code as the leader');
});

test('after Ctrl-C, tune delivers the best verified build so far', async () => {
  const app = project(RIGGED);
  app.write({
    Makefile: `${makefile('gcc')}main.o: main.c ; $(CC) $(CFLAGS) -c $< && if grep -q gnu.lto $@; then touch "$$SCRATCH/second"; sleep 600; fi\n`,
  });
  const { child, done } = app.start(CLI, ['tune', '--budget', '20m']);
  await until(() => app.has('../second'));
  child.kill('SIGINT');
  expect((await done).status).toBe(0);
  app.expectHot(`${OUT}/app.map`, 'work');
  const { recipes, ...result } = app.result();
  expect(result).toMatchObject({ delivered: 'optimized', speedup: null });
  expect(recipes.find(({ outcome }) => outcome === 'won').name).toBe('PGO');
  expect(recipes.find(({ recipe }) => recipe.lto)).toMatchObject({ outcome: 'dropped' });
});

test('an artifact that only the test makes is delivered, also after BOLT', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `build = "cc -O2 *.c -o app"\ntest = "cp app tested"\nartifacts = ["tested"]
[[train]]\nrun = "./app"\n[measure]\ntime = "50ms"`,
  });
  await app.pgokit('tune', '--budget', '1s');
  expect(await app.sh(`${OUT}/tested`)).toMatch(/^\d+\n$/);
  app.write({ 'pgokit.toml': `${app.read('pgokit.toml')}\n[recipe]\nbolt = true` });
  await app.pgokit('run', '--no-measure');
  expect(app.diagnostic('strip-with-llvm').message).toContain('rearranged tested,');
});

test('a budget that is used up still gives plain PGO, and --write keeps a recipe that the search did not reach', async () => {
  const app = following('level = 3\n[tune]\nbudget = 1\n[measure]\ntime = "50ms"\n', 'gcc');
  const before = app.read('pgokit.toml');
  const { result } = await app.pgokit('tune', '--write');
  expect(result.recipes.map(({ name }) => name)).toEqual(['PGO']);
  app.diagnostic('search-cut-short');
  expect(app.read('pgokit.toml')).toBe(before);
  app.diagnostic('recipe-not-written');
});

test('--write keeps a recipe whose allocator is missing, and --resume tries it once that is there', async () => {
  const app = following(
    'allocator = "jemalloc"\n[allocators]\njemalloc = "../heap.a"\n[measure]\ntime = "50ms"\n',
    'gcc',
  );
  const before = app.read('pgokit.toml');
  await app.tuneUntil(/dropped: .*heap\.a/, { args: ['--write'] });
  expect(app.read('pgokit.toml')).toBe(before);
  expect(app.diagnostic('recipe-not-written').message).toContain('could not be tried here');

  await app.sh('cp "$(gcc -print-file-name=libjemalloc_pic.a)" ../heap.a');
  const { result } = await app.tuneUntil(/measure PGO \+ jemalloc[^]*x: /, { args: ['--resume'] });
  expect(result.recipes[1]).toMatchObject({ name: 'PGO + jemalloc', size: expect.any(Number) });
});

test('with change_compiler = false, --write keeps the rest of a recipe until that has been tried', async () => {
  const app = following(
    'compiler = "clang-22"\nlevel = 3\n[tune]\nchange_compiler = false\n[measure]\ntime = "50ms"\n',
    'gcc',
  );
  await app.pgokit('tune', '--budget', '1s', '--write');
  expect(app.read('pgokit.toml')).toContain('level = 3');
  const { result } = await app.tuneUntil(/x: [^]*x: /, { args: ['--resume'] });
  expect(result.recipes[1].name).toBe('PGO + -O3');
});

test('a slow bench that is held out leaves the search no time that the last measurement needs', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `build = "cc -O2 *.c -o app"\n[[train]]\nrun = "./app"\n[[bench]]\nheld_out = true
run = './app; test -e "$SCRATCH/slept" || { touch "$SCRATCH/slept"; sleep 5; }'\n[measure]\ntime = "50ms"`,
  });
  const { result } = await app.pgokit('tune', '--budget', '60s');
  expect(result.recipes.map(({ name }) => name)).toEqual(['PGO']);
});

test.each([
  ['a recipe', '', 'lto = "full"'],
  ['the compiles alone', '-flto', ''],
])("with GCC's LTO from %s, the debug info names the user's tree", async (_, flag, recipe) => {
  const app = project({
    ...SPLIT,
    'pgokit.toml': `build = "gcc -O2 -g ${flag} -c *.c && gcc -g *.o -o app"\n[[train]]\nrun = "./app"\n[recipe]\n${recipe}`,
  });
  await app.optimizes();
  const folders = await app.sh(`readelf --debug-dump=info ${OUT}/app | sed -n 's/.*DW_AT_comp_dir.*: //p'`);
  expect(folders).toBe(`${app.root}\n`.repeat(3));
});

test('after Ctrl-C, a leader that is slower on one of two benches of the same name gives way to the baseline', async () => {
  const bench = (slowed) =>
    `[[bench]]\nrun = "./app; n=100; grep -q text.hot.work app.map && n=$SLOWED; echo score $n"
env = { SLOWED = "${slowed}" }\nverify = "status"\nmetric = { pattern = 'score (\\d+)', better = "higher" }\n`;
  const app = project({
    ...C_PROGRAM,
    Makefile: `${makefile('gcc')}main.o: main.c ; $(CC) $(CFLAGS) -c $< && if grep -q gnu.lto $@; then touch "$$SCRATCH/second"; sleep 600; fi\n`,
    'pgokit.toml': `${config('make')}${bench(25)}${bench(100)}[tune]\nchange_compiler = false\n[measure]\ntime = "1s"`,
  });
  const { child, done } = app.start(CLI, ['tune', '--budget', '20m']);
  await until(() => app.has('../second'));
  child.kill('SIGINT');
  await done;
  expect(app.result().recipes[0].speedup.ratio).toBeCloseTo(0.5);
  expect(app.result().delivered).toBe('baseline');
  expect(app.read(`${OUT}/app.map`)).not.toContain('text.hot.work');
});
