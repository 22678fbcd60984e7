import { expect, test } from 'vitest';
import { C_PROGRAM, config, D_WORK, exercise, hotFunction, mainWith, makefile } from './support/programs.js';
import { OUT, project } from './support/project.js';

const row = (rows, pass, name = '') => rows.find((each) => each.pass === pass && each.name === name)?.values;
const saved = (app) => JSON.parse(app.read('.pgokit/stats.json'));

test("GCC's counters are its own, summed over a parallel build behind ccache, and the last run is left alone", async () => {
  const app = project({ ...C_PROGRAM, Makefile: makefile('ccache gcc'), 'pgokit.toml': config('make -j2') });
  app.env.CCACHE_DIR = `${app.scratch}/ccache`;
  await app.optimizes();
  const kept = () => app.sh(`cat ${OUT}/app .pgokit/profile/* | cksum; $PGOKIT explain work.c`);
  const [before, files] = [await kept(), app.fingerprint()];
  const { stats, match } = (await app.pgokit('stats')).result;
  expect([await kept(), app.fingerprint(), match]).toEqual([before, files, 1]);

  const own =
    await app.sh(`for f in main work; do gcc -O2 -c $f.c -o $SCRATCH/o -fdump-statistics-stats=stdout; done |
    awk '$2 == "ccp" && /"Statements deleted"/ { n += $NF } END { print n }'`);
  expect(row(stats.counters, 'ccp', 'Statements deleted')[0]).toBe(Number(own));
  expect(saved(app).optimized.units.map(({ file }) => file)).toEqual(['main.c', 'work.c']);
  expect(stats.misses).toContainEqual(
    expect.objectContaining({
      kind: 'not-inlined',
      callee: 'work',
      function: 'main',
      hotness: 20000,
      reason: 'function body not available',
    }),
  );
  expect(stats.misses[0]).toMatchObject({
    kind: 'not-vectorized',
    file: 'work.c',
    reason: 'control flow in loop',
    source: expect.stringContaining('at < length'),
  });
  expect(app.read('.pgokit/logs/stats/optimized.log')).not.toMatch(/Time variable|TOTAL/);
});

test('Clang without assertions says why, counts remarks, and can be filtered, saved and compared', async () => {
  const app = project(
    {
      'src/main.cpp': mainWith(exercise()),
      'src/=work.cpp': `#warning kept\n${hotFunction().replace('extern "C"', '')}`,
      'pgokit.toml': config('mkdir -p b && cd b && clang++-14 $LEVEL $PWD/../src/*.cpp -o ../app'),
    },
    { env: { LEVEL: '-O2' } },
  );
  const { result, stdout } = await app.pgokit('stats', '--save', '../o2.json', '--csv', '../all.csv');
  expect(app.diagnostic('llvm-stats-unavailable').fix).toMatch(
    /LLVM_ENABLE_ASSERTIONS.*LLVM_FORCE_ENABLE_STATS/,
  );
  expect(stdout).toContain('remarks (not its statistics)');
  expect(row(result.stats.remarks, 'pgo-icall-prom', 'Promoted')).toEqual([0, 1]);
  expect(result.stats.timings.map(({ pass }) => pass)).toEqual(
    expect.arrayContaining(['InstCombinePass', 'X86 DAG->DAG Instruction Selection']),
  );
  expect(result.stats.misses).toContainEqual(
    expect.objectContaining({ callee: 'work(unsigned int)', file: 'src/main.cpp', line: 8, hotness: 20000 }),
  );
  expect(app.read('.pgokit/logs/stats/optimized.log')).toMatch(
    /^.*warning: kept[^=]*\n1 warning generated\.\n$/,
  );
  expect(app.read('../all.csv')).toContain('"remark","src/=work.cpp","","pgo-icall-prom","Promoted",0,1\r\n');

  const shown = async (...args) => JSON.parse((await app.pgokit('stats', '--json', ...args)).stdout);
  const filtered = (await shown('../o2.json', '--pass', 'INLINE', '--file', 'main.cpp')).stats;
  expect(new Set(filtered.remarks.map(({ pass }) => pass))).toEqual(new Set(['inline']));
  expect(new Set(filtered.misses.map(({ kind, file }) => `${kind} ${file}`))).toEqual(
    new Set(['not-inlined src/main.cpp']),
  );
  expect((await shown('../o2.json', '--file', 'nope.c')).diagnostics[0].id).toBe('filter-unmatched');

  app.env.LEVEL = '-O0';
  await app.pgokit('stats', '--baseline-only');
  const { stats } = await shown('.pgokit/stats.json', '../o2.json');
  expect(stats.sides.map(({ label }) => label)).toEqual([
    '.pgokit/stats.json (baseline)',
    '../o2.json (baseline)',
  ]);
  expect(row(stats.remarks, 'licm', 'Hoisted')).toEqual([0, row(result.stats.remarks, 'licm', 'Hoisted')[0]]);
});

test('a Clang whose optimizer counts is believed, and one that refuses to report still builds', async () => {
  const wrapper = `#!/bin/sh
case "$*" in *-ftime-report*main.c* | *main.c*-ftime-report*) echo 'error: unsupported option' >&2; exit 1 ;; esac
clang-22 "$@" || exit
for word; do case $word in -stats-file=*) printf '{\\n\\t"instcombine.NumCombined": 7\\n}\\n' >"\${word#*=}" ;; esac; done
`;
  const app = project({ ...C_PROGRAM, 'more.c': hotFunction('more'), '../bin/clang': wrapper });
  app.env.PATH = `${app.scratch}/bin:${app.env.PATH}`;
  const { result } = await app.pgokit('stats', '--baseline-only', '--build', 'clang -O2 *.c');
  expect(row(result.stats.counters, 'instcombine', 'NumCombined')).toEqual([14]);
  expect(result.diagnostics).toMatchObject([
    { id: 'stats-incomplete', message: expect.stringMatching(/unsupported option.*main\.c/) },
  ]);
});

test.each([
  ['gcc -flto=2', 'counters', 'combine'],
  ['clang-22 -flto=thin -fuse-ld=lld', 'remarks', 'loop-vectorize'],
])('%s reports the passes that run in the link', async (compiler, measure, pass) => {
  const app = project({ ...C_PROGRAM, 'work.c': hotFunction().replace('__attribute__((noinline))', '') });
  const { result } = await app.pgokit(
    'stats',
    '--build',
    `${compiler} -O2 main.c work.c -o app`,
    '--train',
    './app && ! ls *.gz *.statistics',
  );
  expect(saved(app).optimized.units.find(({ file }) => file === 'app')[measure]).toHaveProperty([pass]);
  expect(result.stats.misses.filter(({ callee }) => callee === 'work')).toEqual([]);
  expect(result.stats.misses.map(({ kind }) => kind)).toContain('not-vectorized');
});

test('the optimized build follows the recipe, also to another compiler', async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `${config('gcc -O2 main.c work.c -o app')}[recipe]\ncompiler = "clang-22"\n`,
  });
  const { result } = await app.pgokit('stats');
  const compilers = (build) => saved(app)[build].units.map(({ compiler }) => compiler.split(' ')[0]);
  expect([compilers('baseline'), compilers('optimized'), result.match]).toEqual([
    ['gcc', 'gcc'],
    ['clang', 'clang'],
    1,
  ]);
  expect(result.stats.misses).toContainEqual(expect.objectContaining({ callee: 'work', hotness: 20000 }));
});

test('a stable rustc reports with a profile from `run`, and its build script sees no nightly', async () => {
  const app = project({
    'Cargo.toml':
      '[package]\nname = "my-app"\nversion = "0.1.0"\nedition = "2021"\n[profile.release]\ncodegen-units = 1\n',
    'build.rs': 'fn main() { assert!(std::env::var("RUSTC_BOOTSTRAP").is_err()); }',
    'src/lib.rs':
      '#[inline(never)]\npub fn step(n: u32) -> u32 { if n % 7 == 0 { std::hint::black_box(n) } else { 1 } }\n',
    'src/main.rs':
      'fn main() {\n    for n in 0..5000 {\n        std::hint::black_box(my_app::step(n));\n    }\n}\n',
    'pgokit.toml': 'build = "cargo build --release --offline"\n[[train]]\nrun = "target/release/my-app"\n',
  });
  await app.optimizes();
  const { result } = await app.pgokit('stats', '--profile', '.pgokit/profile');
  expect(result.match).toBe(1);
  expect(app.diagnostic('llvm-stats-unavailable').fix).toContain('llvm.assertions = true');
  for (const { timings } of saved(app).optimized.units)
    expect(timings).toHaveProperty('PGOInstrumentationUse');
  expect(result.stats.misses).toContainEqual(
    expect.objectContaining({ callee: 'my_app::step', file: 'src/main.rs', line: 3, hotness: 5000 }),
  );
  expect(result.stats.misses.map(({ kind }) => kind)).toContain('not-vectorized');
  expect(app.read('.pgokit/logs/stats/optimized.log')).not.toMatch(/Statistics|warning/);
});

test('a crate of several codegen units has pass times, and is told what its remarks lack', async () => {
  const app = project({
    'app.rs':
      'fn main() { let mut words: Vec<_> = std::env::args().collect(); words.sort(); println!("{words:?}"); }',
  });
  const { result } = await app.pgokit(
    'stats',
    '--baseline-only',
    '--build',
    'rustc -O -Ccodegen-units=4 app.rs && ! ls *.json',
  );
  expect(row(result.stats.timings, 'InstCombinePass')[0]).toBeGreaterThan(0);
  expect(result.stats.timings.filter(({ pass }) => /^Total|PassManager/.test(pass))).toEqual([]);
  expect(result.diagnostics.map(({ message }) => message).join()).toContain('no remarks from its LTO stage');
});

test('LDC reports every module of one command', async () => {
  const main =
    'import work;\nint main() { uint sum; foreach (n; 0 .. 3000) sum += d_work(n); return sum == 1; }\n';
  const app = project({ 'main.d': main, 'work.d': D_WORK });
  const { result } = await app.pgokit(
    'stats',
    '--build',
    'ldc2 -O -c main.d work.d && ldc2 main.o work.o -of=app',
    '--train',
    './app',
  );
  expect(result.stats.misses).toContainEqual(
    expect.objectContaining({ callee: 'd_work', function: 'D main', hotness: 3000 }),
  );
  expect(result.stats.misses).toContainEqual(
    expect.objectContaining({ kind: 'not-vectorized', function: 'd_work' }),
  );
  expect(result.stats.timings.map(({ pass }) => pass)).toContain('X86 DAG->DAG Instruction Selection');
});

test.each([
  [['missing.json'], 'bad-stats', 'is not a file'],
  [['cut.json'], 'bad-stats', 'truncated'],
  [['other.json'], 'bad-stats', '`baseline` is missing'],
  [['--build', 'touch $SCRATCH/built'], 'bad-usage', 'nothing to train on'],
  [
    ['--build', 'touch $SCRATCH/built', '--baseline-only', '--csv', 'cut.json/x.csv'],
    'bad-destination',
    'not a folder',
  ],
])('stats %j is refused before any build', async (args, id, words) => {
  const app = project({ 'cut.json': '{"version": 1, "base', 'other.json': '{"version": 1}' });
  const { stdout } = await app.exits(2, 'stats', '--json', ...args);
  expect(JSON.parse(stdout).diagnostics).toMatchObject([{ id, message: expect.stringContaining(words) }]);
  expect(app.has('../built')).toBe(false);
});
