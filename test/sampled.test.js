// Sampled profiles. The recordings come from qemu, since the machines that run the tests have no branch sampling.
import { expect, test } from 'vitest';
import { needs } from './support/needs.js';
import { C_PROGRAM, compileAll, config } from './support/programs.js';
import { OUT, project, REPOSITORY, TOOLS } from './support/project.js';

const GCC_16 = `${TOOLS}/gcc/bin/x86_64-conda-linux-gnu-gcc`;
const RECORDING = ['--profile', '../perf.data'];

const release = (compiler, more = '') =>
  project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll(compiler), `run = "./app"\n${more}`, 'profiling_debug_info = true'),
  });
const record = (app, program, period = 211) =>
  app.sh(`${REPOSITORY}/scripts/record-branches ../perf.data ${period} ${program}`);
const warningsOf = ({ diagnostics }) =>
  diagnostics.filter(({ severity }) => severity === 'warning').map(({ id }) => id);

test.each([
  ['Clang', 'clang-22'],
  ['GCC 16', GCC_16],
])(
  "with %s, a delivery's recording builds the next, whose match shows a rewritten function",
  async (_, compiler) => {
    if (compiler === GCC_16) needs('gcc');
    const app = release(compiler);
    await app.optimizes();
    await record(app, `${OUT}/app`);
    const { result } = await app.optimizes(...RECORDING, '--save-profile', '../saved');
    expect(result).toMatchObject({ verified: true, delivered: 'optimized' });
    expect(result.match).toBeGreaterThan(0.9);
    expect(warningsOf(result)).toEqual([]);
    app.expectHot(`${OUT}/app.map`, 'work');

    // The recorded delivery has been replaced, but pgokit has kept its binary.
    expect((await app.pgokit('merge', '../perf.data', '--out', '../again')).result.status).toBe('ok');

    app.edit('work.c', '  unsigned char buffer[48];', `${'\n'.repeat(9)}  unsigned char buffer[48];`);
    const { result: stale } = await app.exits(1, 'run', '--profile', '../saved', '--min-match', '0.5');
    expect(stale.lost[0].function).toBe('work');
    expect(stale.match).toBeLessThan(0.5);
  },
);

test.each([
  ['Clang', 'clang++-22'],
  ['GCC 12', 'g++'],
  ['GCC 16', GCC_16.replace(/gcc$/, 'g++')],
])(
  'with %s, unchanged C++ that sorts with a private comparator keeps its samples',
  async (name, compiler) => {
    if (name === 'GCC 16') needs('gcc');
    const app = project({
      'sort.cc': `#include <algorithm>
static unsigned values[20000];
namespace {
struct Less { bool operator()(unsigned a, unsigned b) const { return a % 1000 < b % 1000; } };
}
int main() {
  unsigned n = 1;
  for (unsigned &value : values) value = n = n * 1664525u + 1013904223u;
  std::sort(values, values + 20000, Less());
  return values[0] % 1000;
}`,
    });
    const flags = name === 'Clang' ? '-g1 -fdebug-info-for-profiling' : '-g1';
    await app.sh(`${compiler} -O2 ${flags} -Wl,--build-id sort.cc -o ../app`);
    await record(app, '../app', 53);
    const { result } = await app.pgokit('optimize', ...RECORDING, '--', compiler, '-O2', '-c', 'sort.cc');
    expect(result.match).toBeGreaterThan(0.9);
    expect(result.units).toMatchObject([{ profile: 'used' }]);
    expect(warningsOf(result)).toEqual([]);
  },
);

test('each lost sample is shown with a file or as belonging to none, and those of another program are refused early', async () => {
  const work = 'work:900000:0\n 3: 50\n 4: 50\n 5: 200\n 6: 200\n 40: inlined:300\n  1: 300\n';
  const app = release('clang-22').write({
    '../stale.txt': `${work}removed:200:1\n 1: 200\n`,
    '../other.txt': work.replace('work', 'unknown').replace('inlined', 'unheard_of'),
  });
  const { result, stdout } = await app.optimizes('--profile', '../stale.txt');
  expect(result.lost.map((each) => [each.function, each.source])).toEqual([
    ['inlined', 'work.c'],
    ['removed', undefined],
  ]);
  expect(stdout).toMatch(
    /^match: 50\.0%.*\n.* holds 80\.0% of the counts, match 62\.5%\n +the other 20\.0% /m,
  );

  await app.fails('profile-unused', 'run', '--profile', '../other.txt');
  expect(app.result().stages.filter(({ name }) => name.includes('optimized'))).toEqual([]);
});

test('`profiling_debug_info` changes no code, and a build that strips is reported', async () => {
  const app = release('clang-22');
  const code = () => app.sh(`objcopy -O binary -j .text ${OUT}/app ../text && cksum <../text`);
  app.edit('pgokit.toml', 'app.map "', 'app.map -s"');
  await app.optimizes('--save-profile', '../saved');
  expect(app.diagnostic('debug-info-missing').message).toContain('strips app');
  const withKey = await code();
  await app.edit('pgokit.toml', 'profiling_debug_info = true', '').optimizes('--profile', '../saved');
  expect(await code()).toBe(withKey);
});

test('`profiling_debug_info` does not change what Clang inlines in a baseline', async () => {
  // With a profile, LLVM leaves `large` out of `small`, so that it can inline `small` everywhere.
  const calls = (count) => Array.from({ length: count }, (_, index) => `puts("${index}");`).join('');
  const callers = [1, 2].map((index) => `void caller${index}(void) { small(); puts("${index}"); }`);
  const app = release('clang-22').write({
    'deferred.c': `int puts(const char *);\nvoid large(void) { ${calls(9)} }
static void small(void) { large(); ${calls(6)} }\n${callers.join('\n')}\n`,
  });
  const compile = (name, flags = '') => `clang-22 -O2 ${flags} -c deferred.c -o $SCRATCH/${name}.o`;
  const code = (name) => app.sh(`cd $SCRATCH && objcopy -O binary -j .text ${name}.o text && cksum <text`);
  await app.sh(`${compile('plain')} && ${compile('naive', '-fdebug-info-for-profiling')}`);
  expect(await code('naive')).not.toBe(await code('plain'));
  const build = 'clang-22 -O2 -c deferred.c && cp deferred.o $SCRATCH/baseline.o && false';
  await app.exits(1, 'run', '--build', build);
  expect(await app.sh('readelf -S $SCRATCH/baseline.o')).toContain('.debug_line');
  expect(await code('baseline')).toBe(await code('plain'));
});

test('the text of `perf script` with no build id is taken only with a binary that has its branches, even a stripped one', async () => {
  const app = release('gcc');
  await app.sh('gcc -O2 -g1 main.c work.c -o ../app');
  await app.sh('cd ..; objcopy --only-keep-debug app app.debug; strip app');
  await record(app, '../app', 5003);
  await app.sh(
    `perf script -i ../perf.data --show-mmap-events -F ip,brstack | sed 's/<.*>/fe:00 53 0/' >../perf.txt`,
  );
  const { result } = await app.optimizes('--profile', '../perf.txt');
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(result.match).toBeGreaterThan(0.9);
  expect(warningsOf(result)).toEqual([]);

  await app.sh(
    `sed -n '1,40s/ 0x[^ ]*\\/.*//p; /MMAP/p' ../perf.txt | sed "s/fe:00 53 0/<$(readelf -n ../app | sed -n 's/.*Build ID: //p')>/" >../clock.txt`,
  );
  await app.pgokit('merge', '../clock.txt', '--out', '../clock');
  expect(warningsOf(app.result())).toEqual(['no-branch-records', 'thin-samples']);
  expect(app.diagnostic('no-branch-records').fix).toContain('brstack');

  await app.sh('head -c 3001 ../perf.data >../cut.data');
  const cut = await app.fails('bad-profile', 'merge', '../perf.txt', '../cut.data', '--out', '../clock');
  expect(cut.message).toContain('cut.data cannot be read');

  await app.sh('gcc -O1 -g1 main.c work.c -o ../app');
  const other = await app.fails('recorded-binary-missing', 'run', '--profile', '../perf.txt');
  expect(other.message).toContain('another build');
});

test("LLVM's binary form is read, and so is GCC's, in which GCC 12 would ignore a function with no entry count", async () => {
  const app = release('gcc').write({
    '../samples.txt': 'work:900000:0\n 3: 9000\n 4: 9000\n 5: 200000\n 6: 200000\n',
  });
  await app.sh('llvm-profdata-22 merge --sample --extbinary ../samples.txt -o ../samples.prof');
  await app.pgokit(
    'export',
    'profile',
    '--profile',
    '../samples.prof',
    '--compiler',
    'gcc',
    '--out',
    '../gcc',
  );
  const { result } = await app.optimizes('--profile', '../gcc/samples.afdo');
  expect(result.match).toBe(1);
  app.expectHot(`${OUT}/app.map`, 'work');
});

test("a recording of BOLT's output feeds the compiler and BOLT", async () => {
  const app = release('clang-22', '[recipe]\nbolt = true');
  await app.optimizes();
  await record(app, `${OUT}/app`);
  const { result } = await app.optimizes(...RECORDING);
  expect(result.match).toBeGreaterThan(0.9);
  expect(warningsOf(result)).not.toContain('recipe-differs');
  // BOLT puts the functions for which it has counts after this symbol, and leaves the others where they were.
  expect(await app.sh(`nm -n ${OUT}/app`)).toMatch(/__hot_start[^]* work\n/);
});
