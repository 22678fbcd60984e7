import { expect, test } from 'vitest';
import {
  C_PROGRAM,
  compileAll,
  config,
  exercise,
  hotFunction,
  mainWith,
  NEW_BRANCH,
  RUST_WORK,
} from './support/programs.js';
import { OUT, project } from './support/project.js';

const settings = (build, lines, train) => `${config(build, train)}[instrument]\n${lines}\n`;
/** Keeps the instrumented program, encoded so that it is not taken for an install. The other builds run this too. */
const KEEPING = 'run = "./app && if grep -q __llvm_prf_cnts app; then base64 app >$SCRATCH/kept; fi"';

/** Inline functions, of which front-end value profiling and all IR instrumentation keep a copy. */
const steps = Array.from({ length: 100 }, (_, n) => n);
const INLINE_PROGRAM = {
  'app.cpp': `${steps.map((n) => `inline int step${n}(int x) { return x > ${n} ? x - 1 : x + 2; }`).join('\n')}
int main(int x, char **) { for (int n = 0; n < 99; n++) { ${steps.map((n) => `x = step${n}(x);`).join(' ')} } return x < 0; }
`,
};

test.each(['clang-14', 'ccache clang-22'])(
  'the front-end kind is applied by %s, and an edit shows as a loss',
  async (clang) => {
    const app = project({
      ...C_PROGRAM,
      'pgokit.toml': settings(compileAll(clang, '-Wall -Werror'), 'kind = "front-end"'),
    });
    app.env.CCACHE_DIR = `${app.scratch}/ccache`;
    const { result } = await app.optimizes('--save-profile', '../pgo');
    expect(result).toMatchObject({ match: 1, diagnostics: [] });
    app.expectHot(`${OUT}/app.map`, 'work');

    app.edit('work.c', ...NEW_BRANCH).write({ 'pgokit.toml': config(compileAll(clang, '-Wall -Werror')) });
    const stale = (await app.optimizes('--profile', '../pgo')).result;
    expect(stale.lost.map((loss) => loss.function)).toEqual(['work']);
    expect([app.unit('main.c').profile, app.unit('work.c').profile]).toEqual(['used', 'stale']);
    expect(app.isHot(`${OUT}/app.map`, '.hot.work ')).toBe(false);
  },
);

test('front-end value profiling promotes an indirect call under LTO', async () => {
  const build = compileAll('clang-22', '-flto -fuse-ld=lld');
  const app = project({ ...C_PROGRAM, 'pgokit.toml': settings(build, 'kind = "front-end"') });
  expect((await app.optimizes()).result.match).toBe(1);
  expect(await app.sh(`objdump -d ${OUT}/app`)).toMatch(/lea .*<work_up>/);
});

test('a front-end .profdata made by hand is applied, and a compiler without that kind is left out', async () => {
  const build = `rustc -O --crate-type=staticlib lib.rs && ${compileAll('clang-22')}`;
  const app = project({ ...C_PROGRAM, 'lib.rs': RUST_WORK, 'pgokit.toml': config(build) });
  await app.sh(`clang-22 -O2 -fprofile-instr-generate=$SCRATCH/raw main.c work.c -o $SCRATCH/app && $SCRATCH/app
    llvm-profdata-22 merge $SCRATCH/raw -o ../hand.profdata`);
  const { result } = await app.optimizes('--profile', '../hand.profdata');
  expect(result.match).toBe(1);
  app.expectHot(`${OUT}/app.map`, 'work');
  expect(app.unit('lib.rs')).toMatchObject({
    profile: 'skipped',
    reason: expect.stringContaining('front-end'),
  });
});

test.each(['gcc', 'clang-22'])(
  'path filters hold in both phases with %s, and travel with the profile',
  async (compiler) => {
    const build = compileAll(compiler, 'vendor/other.c');
    const app = project({
      'main.c': mainWith(exercise() + exercise('other'), 'unsigned other(unsigned);'),
      'work.c': hotFunction(),
      'vendor/other.c': hotFunction('other'),
      'pgokit.toml': settings(build, 'exclude = ["vendor/", "typo/*.c"]'),
    });
    await app.optimizes('--save-profile', '../pgo');
    expect(app.diagnostic('filter-unmatched').message).toContain('matches typo/*.c.');
    const counted = await app.sh('gzip -dc ../pgo/counts-*');
    expect([counted.includes('work_up'), counted.includes('other_up')]).toEqual([true, false]);

    app.write({ 'pgokit.toml': config(build) });
    expect((await app.optimizes('--profile', '../pgo')).result.match).toBe(1);
    expect(app.unit('vendor/other.c').profile).toBe('skipped');
    expect([app.isHot(`${OUT}/app.map`, 'work'), app.isHot(`${OUT}/app.map`, 'other')]).toEqual([
      true,
      false,
    ]);
  },
);

test("one file's own -disable-vp is pointed out and overruled", async () => {
  const build =
    'clang-14 -O2 -c main.c && clang-14 -O2 -mllvm -disable-vp -c work.c && clang-14 main.o work.o -o app -Wl,-Map=app.map';
  const app = project({ ...C_PROGRAM, 'pgokit.toml': config(build) });
  await app.optimizes();
  expect(app.diagnostic('instrumentation-mixed').message).toMatch(
    /off \(-disable-vp\) for work\.c, and not for 1 other.*call targets/,
  );
  // Only a promoted indirect call takes the address of its target in code.
  expect(await app.sh(`objdump -d ${OUT}/app`)).toMatch(/lea .*<work_up>/);
});

test.each([
  ['max_size = "lots"', 'must be a size'],
  ['kind = "ast"', 'kind'],
  ['include = ["/usr/src"]', 'relative to the root'],
  ['include = ["elsewhere"]', 'leave no source'],
])('%s is refused', async (line, words) => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': settings(compileAll('gcc'), line) });
  expect((await app.exits(2, 'run')).said).toContain(words);
});

test('size agrees with the binary tools, and run takes the richest mode that fits', async () => {
  const build = 'clang++-14 -O2 -g app.cpp -o app -Wl,-Map=app.map';
  const app = project({
    ...INLINE_PROGRAM,
    'pgokit.toml': settings(build, '', KEEPING) + '[measure]\ntime = "10ms"\n',
  });
  const { size } = (await app.pgokit('size', '--mode', 'front-end')).result;
  const sections = await app.sh('base64 -d $SCRATCH/kept >$SCRATCH/trained; size -A $SCRATCH/trained');
  const sizeOf = (pattern) =>
    [...sections.matchAll(new RegExp(`^(?:${pattern}) +(\\d+)`, 'gm'))].reduce(
      (total, [, bytes]) => total + Number(bytes),
      0,
    );
  expect(size.modes[0].bytes.total).toMatchObject({
    code: sizeOf('\\.(?:text|init|fini|plt\\S*)'),
    counters: sizeOf('__llvm_prf_cnts'),
    records: sizeOf('__llvm_prf_(?:data|vnds|vals)'),
    names: sizeOf('__llvm_prf_names'),
    debugInfo: sizeOf('\\.debug_\\w+'),
    keptForAddress: 100,
  });
  expect(await app.sh('nm $SCRATCH/trained | grep -c " W .*step"')).toBe('100\n');
  expect(size.modes[0].bytes.growth[0].file).toBe('app.cpp');
  expect(Object.keys(size.modes[0].slowdown)).toEqual(['ratio', 'low', 'high', 'measured', 'peakMemory']);
  expect(app.has(OUT)).toBe(false);

  const limit = size.modes[0].bytes.total.file - 5000;
  app.write({ 'pgokit.toml': settings(build, `kind = "front-end"\nmax_size = ${limit}`, KEEPING) });
  expect((await app.optimizes()).result.match).toBe(1);
  expect(app.diagnostic('mode-chosen').message).toMatch(
    /mode front-end-no-values is the most detailed.*Too large: front-end, where app has/,
  );
  expect(
    Number(await app.sh('base64 -d $SCRATCH/kept >$SCRATCH/trained; wc -c <$SCRATCH/trained')),
  ).toBeLessThanOrEqual(limit);
  expect(await app.sh('nm $SCRATCH/trained')).not.toMatch(/ W .*step/);
});

test('run fails, and names each size, when no mode fits', async () => {
  const app = project({ ...C_PROGRAM, 'pgokit.toml': settings(compileAll('gcc'), 'max_size = "20kB"') });
  expect((await app.fails('too-large', 'run')).detail).toMatch(
    /^ir, where app has .*\nir-no-values, where app has .* kB$/,
  );
  expect(app.has(`${OUT}/app`)).toBe(false);
  expect((await app.fails('too-large', 'instrument')).message).toMatch(/app has .* kB, which is above/);
});

test('a program near the reach of x86-64 is warned of, and a mode that does not link is passed over', async () => {
  const main = (spare) =>
    `char room[(1u << 31) - ${spare}];\nint main(int n, char **) { return room[sizeof room - n]; }\n`;
  const app = project({ 'app.cpp': main(100_000_000) });
  const { diagnostics } = (await app.pgokit('size', '--no-measure', '--build', 'g++ -O2 app.cpp -o app'))
    .result;
  expect(diagnostics[0]).toMatchObject({
    id: 'near-size-limit',
    message: expect.stringContaining('app takes 2.05 GB of the 2.15 GB'),
  });

  app.write({ 'app.cpp': main(16_000) });
  const { size } = (
    await app.pgokit('size', '--no-measure', '--mode', 'ir', '--build', 'g++ -O2 app.cpp -o app')
  ).result;
  expect(size.modes).toMatchObject([{ mode: 'ir', bytes: null }]);
  expect(app.diagnostic('near-size-limit').message).toContain('does not link');
});
