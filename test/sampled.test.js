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

    // The delivery has been replaced, and the recording does not fit the new one.
    expect((await app.fails('recorded-binary-missing', 'run', ...RECORDING)).message).toContain(
      'another build',
    );

    app.edit('work.c', '  unsigned char buffer[48];', `${'\n'.repeat(9)}  unsigned char buffer[48];`);
    const { result: stale } = await app.exits(1, 'run', '--profile', '../saved', '--min-match', '0.5');
    expect(stale.lost[0].function).toBe('work');
    expect(stale.match).toBeLessThan(0.5);
  },
);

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
    `sed -n '1,300s/ 0x[^ ]*\\/.*//p; /MMAP/p' ../perf.txt | sed "s/fe:00 53 0/<$(readelf -n ../app | sed -n 's/.*Build ID: //p')>/" >../clock.txt`,
  );
  await app.pgokit('merge', '../clock.txt', '--out', '../clock');
  expect(warningsOf(app.result())).toEqual(['no-branch-records', 'thin-samples']);
  expect(app.diagnostic('no-branch-records').fix).toContain('brstack');

  await app.sh('head -c 3001 ../perf.data >../cut.data');
  const cut = await app.fails('bad-profile', 'merge', '../perf.txt', '../cut.data', '--out', '../clock');
  expect(cut.message).toContain('cut.data cannot be read');

  await app.sh('gcc -O1 -g1 main.c work.c -o ../app');
  await app.fails('recorded-binary-missing', 'run', '--profile', '../perf.txt');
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
