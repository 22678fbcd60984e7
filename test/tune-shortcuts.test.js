// What makes a search fast must not change what it finds.
import { globSync } from 'tinyglobby';
import { expect, test } from 'vitest';
import {
  C_PROGRAM,
  exercise,
  hotFunction,
  mainWith,
  RUST_WORK,
  SCORES_LTO,
  tiedTraining,
} from './support/programs.js';
import { OUT, project } from './support/project.js';

const QUICK = '[tune]\nchange_compiler = false\n[measure]\ntime = "50ms"\n';
const count = (text, pattern) => text.match(new RegExp(pattern, 'gm'))?.length ?? 0;

const readWhenTuneSays = async (app, pattern, file) =>
  (await app.tuneUntil(pattern, { look: () => app.read(file) })).last;

/** Its `cc` writes down each call, and `configure` writes the path of its own folder into a header. */
function configured() {
  const app = project({
    'main.c': mainWith(
      `${exercise()} if (count > 5) cold(1); return !fopen(HOME "/main.o", "r");`,
      '#include "home.h"\nunsigned cold(unsigned);',
    ),
    'work.c': hotFunction(),
    'cold.c': hotFunction('cold'),
    configure:
      '#!/bin/sh\necho configure >>"$SCRATCH/calls"\necho "#define HOME \\"$(cd .. && pwd)/out\\"" >home.h\n',
    Makefile: 'VPATH = ..\nCFLAGS = -g -O2 -I.\napp: main.o work.o cold.o ; $(CC) -o $@ $^\n',
    'bin/cc': '#!/bin/sh\necho "$*" >>"$SCRATCH/calls"\nexec /usr/bin/gcc "$@"\n',
    'pgokit.toml': `build = "mkdir out && cd out && ../configure && make -f ../Makefile"\n${tiedTraining('out/app')}${QUICK}`,
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  return app;
}

test('candidates share the configured tree and the objects, and the winner is built from a clean copy', async () => {
  const app = configured();
  const { result } = await app.pgokit('tune', '--budget', '20m');
  const calls = app.read('../calls');
  expect(result.recipes.length).toBeGreaterThan(4);
  expect(result.recipes.filter(({ outcome }) => outcome === 'dropped')).toEqual([]);
  // The baseline, the winner, and once for each set of tools: with and without LTO and BOLT.
  expect(count(calls, '^configure')).toBeLessThan(9);
  const compilesOf = (source) => count(calls, `^(?!.*profile-generate).* \\.\\./${source}`);
  expect(compilesOf('cold.c')).toBeLessThan(compilesOf('work.c') - 2);
  const lastBuild = calls.slice(calls.lastIndexOf('../main.c'));
  expect(lastBuild).toMatch(/work\.c[^]*cold\.c/);
  expect(lastBuild).not.toContain('pgokit-reads');
  expect(await app.sh(`${OUT}/out/app`)).toMatch(/^\d+\n$/);
  const counting = calls.match(/^(?=.*profile-generate).* \.\.\/work\.c.*/gm);
  expect(counting.map((call) => [/ -O3/.test(call), / -g0/.test(call), /auto=120/.test(call)])).toEqual([
    [false, true, false],
    [true, true, false],
  ]);
  expect(calls.match(/^.* \.\.\/work\.c.*/gm).filter((call) => !/ -g0/.test(call))).toHaveLength(2);
  expect(await app.sh(`readelf --debug-dump=info ${OUT}/out/app`)).toMatch(/DW_AT_name.*: count$/m);
});

test('a configured tree may have names that are not UTF-8', async () => {
  const app = configured();
  const odd = `"$(printf 'caf\\351')"`;
  app.write({
    configure: `${app.read('configure')}mkdir ${odd}; pwd >${odd}/${odd}; ln -s ${odd}/${odd} link\n`,
  });
  app.edit('Makefile', '$^', '$^ && test "$$(cat link)" = "$$PWD"');
  await app.optimizes();
  expect(count(app.read('../calls'), '^configure')).toBe(1);
});

test('trials link only the programs that are delivered or run, and each once', async () => {
  const link = (name, flags = '') => `cc -O2 ${flags} ${name}.c -o ${name}`;
  const printing = (text) => mainWith(`puts(${text});`);
  const app = project({
    ...C_PROGRAM,
    'generator.c': printing('"#define HOME \\"" FOLDER "\\""'),
    'twice.c': printing('WORD'),
    'run.c': printing('"run"'),
    'tested.c': printing('"tested"'),
    'shipped.c': printing('"shipped"'),
    'bin/cc': '#!/bin/sh\necho "$*" >>"$SCRATCH/calls"\nexec /usr/bin/gcc "$@"\n',
    'build.sh': `set -e
${link('generator', '-DFOLDER=\\"$PWD\\"')}; ./generator | grep "$PWD"
for word in one two; do ${link('twice', '-DWORD=\\"$word\\"')}; test "$(./twice)" = $word; done
${['run', 'tested', 'shipped'].map((name) => link(name)).join('; ')}
cc -O2 -s main.c work.c -o app`,
    'pgokit.toml': `build = "sh build.sh"\nartifacts = ["app", "shipped"]\ntest = "./tested"
${tiedTraining('./app && ./run')}[recipe]\nlevel = 3\nlto = "full"\nfast_paths = ["strcmp"]\n${QUICK}`,
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  const calls = await readWhenTuneSays(app, /measure PGO \+ -O3/, '../calls');
  const links = (name) => count(calls, `^(?!.* -c )(?=.*-flto).* -o ${name}( |$)`);
  expect(['generator', 'twice', 'run', 'tested', 'shipped', 'app'].map(links)).toEqual([0, 4, 2, 2, 2, 2]);
});

test('trials keep the files without time out of LTO, and after Ctrl-C the leader is built in full', async () => {
  const names = ['trained', 'benched', 'idle'];
  const app = project({
    ...Object.fromEntries(names.map((name) => [`${name}.c`, hotFunction(name)])),
    'main.c': mainWith(
      `if (count > 1) { ${exercise('benched', '9000000')} } else { ${exercise('trained', '90000')} } printf("%u\\n", idle(1) + benched(1));`,
      names.map((name) => `unsigned ${name}(unsigned);`).join('\n'),
    ),
    'bin/cc': '#!/bin/sh\necho "$*" >>"$SCRATCH/calls"\nexec /usr/bin/gcc "$@"\n',
    'pgokit.toml': `build = "cc -O2 -g -c *.c && cc -g *.o -o app -Wl,-Map=app.map"\n[[train]]\nrun = "./app"
${SCORES_LTO.replace('./app', './app bench')}[recipe]\nlto = "full"\n${QUICK}`,
  });
  app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
  const { last, result } = await app.tuneUntil(/full LTO, .*leads/, { look: () => app.read('../calls') });
  const inLto = (calls) =>
    names.filter((name) => count(calls, `^(?=.*-flto)(?=.*profile-use).* ${name}\\.c`));
  expect(inLto(last)).toEqual(['trained', 'benched']);
  expect([result.recipe, inLto(app.read('../calls'))]).toEqual([{ lto: 'full' }, names]);
  expect(await app.sh(`readelf --debug-dump=info ${OUT}/app`)).toContain('idle.c');
});

test("recipes that differ only in the link share ThinLTO's back ends", async () => {
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `build = "clang-22 -O2 -flto=thin -c *.c && clang-22 -flto=thin -fuse-ld=lld *.o -o app"
[[train]]\nrun = "./app"\n[recipe]\nbolt = true\n${QUICK}`,
  });
  app.env.XDG_CACHE_HOME = `${app.scratch}/cache`;
  const look = () => globSync('**/llvmcache-*', { cwd: app.env.XDG_CACHE_HOME });
  // Plain PGO and BOLT have made three optimized links of the two files.
  expect((await app.tuneUntil(/measure PGO \+ BOLT/, { look })).last).toHaveLength(2);
  expect(look()).toEqual([]);
});

test('a crate is not compiled again for a recipe that only changes the link', async () => {
  const app = project({
    'Cargo.toml':
      '[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"\n[profile.release]\ndebug = 1\n',
    'src/lib.rs': RUST_WORK,
    'src/main.rs': 'fn main() { println!("{}", (0..20000).map(|n| app::rust_work(n) as u64).sum::<u64>()); }',
    wrapper: '#!/bin/sh\necho "$*" >>"$SCRATCH/calls"\nexec "$@"\n',
    'pgokit.toml': `build = "cargo build --release --offline"\n[[train]]\nrun = "target/release/app"
[recipe]\nallocator = "jemalloc"\n${QUICK}`,
  });
  app.env.RUSTC_WRAPPER = app.path('wrapper');
  const calls = await readWhenTuneSays(app, /measure PGO \+ jemalloc/, '../calls');
  expect(count(calls, 'src/lib.rs.*profile-use')).toBe(1);
  expect(count(calls, 'src/main.rs.*profile-use')).toBeGreaterThan(1);
  // Trials have no debug info, and their counts still fit the delivered build, which has it.
  expect(count(calls, '^(?!.*-Cdebuginfo=0).*src/.*profile-(use|generate)')).toBe(0);
  expect(app.result().match).toBe(1);
  expect(await app.sh(`readelf --debug-dump=line ${OUT}/target/release/app`)).toContain('main.rs');
});

test('a resumed search keeps its verdicts and its counts, unless a source has changed', async () => {
  const app = configured();
  const tune = async (...args) => {
    app.write({ '../calls': '' });
    const { recipes } = (await app.pgokit('tune', ...args)).result;
    return { names: recipes.map(({ name }) => name), first: recipes[0].speedup, calls: app.read('../calls') };
  };
  const short = await tune('--budget', '1s');
  const resumed = await tune('--budget', '1s', '--resume');
  expect(resumed).toMatchObject({ names: ['PGO'], first: short.first });
  expect(resumed.calls).not.toContain('profile-generate');

  app.edit('cold.c', 'x + 11', 'x + 12');
  expect((await tune('--budget', '1s', '--resume')).calls).toContain('profile-generate');
  expect(app.diagnostic('search-restarted').message).toContain('the sources changed');
});

test('a search goes on after --write has replaced a recipe that lost, with what only that recipe allowed', async () => {
  const app = project({
    'main.c': 'int main(void) { return 0; }',
    'pgokit.toml': `build = "cc -O2 main.c -o app"\n${tiedTraining('./app')}[recipe]\ncpu = "x86-64-v2"\n${QUICK}`,
  });
  const { recipes } = (await app.pgokit('tune', '--budget', '20m', '--write')).result;
  expect(recipes.flatMap(({ recipe }) => recipe.cpu ?? [])).toEqual(['x86-64-v2']);
  expect(app.read('pgokit.toml')).not.toContain('cpu');
  const resumed = (await app.pgokit('tune', '--budget', '1s', '--resume')).result.recipes;
  expect(resumed).toEqual(recipes.filter(({ recipe }) => !recipe.cpu));
});

test('a build that cannot run twice at once, or that needs a file that was not kept, loses no recipe', async () => {
  const compile = 'cc -O2 -c -save-temps work.c; test -s work.i; cc -O2 main.c work.o -o app';
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': `build = 'set -e; exec 9>"$SCRATCH/lock"; flock -n 9; ${compile}'\n${tiedTraining('./app')}${QUICK}`,
  });
  const { recipes } = (await app.pgokit('tune', '--budget', '20m')).result;
  expect(recipes.map(({ name }) => name).join()).toContain('BOLT');
  expect(recipes.filter(({ outcome }) => outcome === 'dropped')).toEqual([]);
});

test('a bench that is held out gives the final figure, and the search measures all else', async () => {
  const app = project({
    'work.c': hotFunction(),
    'main.c': mainWith(`${exercise()} fprintf(fopen(getenv("RUNS"), "a"), "%s\\n", words[1]);`),
    'pgokit.toml': `build = "cc -O2 main.c work.c -o app"\n[[train]]\nrun = "./app trained && sleep 0.06"
[[bench]]\nrun = "./app other"\n[[bench]]\nrun = "./app unseen"\nheld_out = true\n[measure]\ntime = "2s"`,
  });
  app.env.RUNS = app.path('../runs');
  const runs = await readWhenTuneSays(app, /x: leads/, '../runs');
  expect(count(runs, '^trained')).toBeGreaterThan(8);
  expect(count(runs, '^other')).toBeGreaterThan(8);
  expect(count(runs, '^unseen')).toBeLessThan(4);

  const { result } = await app.pgokit('tune', '--budget', '1s', '--resume');
  expect(result.measurements.map(({ workload }) => workload)).toEqual(['./app unseen']);
  expect(result.diagnostics.map(({ id }) => id)).not.toContain('measured-on-search');

  app.edit('pgokit.toml', './app unseen"', './app trained && sleep 0.06"');
  await app.pgokit('tune', '--budget', '1s', '--resume');
  app.diagnostic('measured-on-training');
});

test('the costly flags go to the files that hold the time', async () => {
  const names = ['hottest', 'hot', 'lukewarm', 'cold'];
  const app = project({
    ...Object.fromEntries(names.map((name) => [`${name}.c`, hotFunction(name)])),
    'main.c': mainWith(
      `${exercise('hottest', '90000')} ${exercise('hot')} ${exercise('lukewarm', '20')} if (count > 5) cold(1);`,
      names.map((name) => `unsigned ${name}(unsigned);`).join('\n'),
    ),
    'pgokit.toml': `build = "cc -O2 -g *.c -o app"\n[[train]]\nrun = "./app"
[recipe]\nlevel = 3\nswitches = ["inlining", "dispatch"]\nhottest_only = ["dispatch"]\nfocus = true`,
  });
  await app.optimizes('--save-profile', '../saved');
  await app.sh('mv main.c moved.c');
  expect((await app.optimizes('--profile', '../saved')).result.match).toBe(1);
  const described = await app.sh(`readelf --debug-dump=info ${OUT}/app | grep -A2 DW_AT_producer`);
  const flagsOf = (name) =>
    new RegExp(`producer(.*)\n.*\n.*\\b${name}\\.c`).exec(described)[1].match(/-O3|auto=120|no-gcse/g);
  expect(['moved', ...names].map((name) => flagsOf(name)?.sort().join(' '))).toEqual([
    '-O3 auto=120 no-gcse',
    '-O3 auto=120 no-gcse',
    '-O3 auto=120',
    '-O3',
    undefined,
  ]);
});

const BRANCHING = 'unsigned halve(unsigned n) { while (n > 9) n = n % 3 ? n / 2 : n - 1; return n; }';

test.each([
  ['clang-22', 'thin'],
  ['clang-14', 'full'],
])(
  'with %s and %s LTO, `focus` finds the files that ran, though their objects are bitcode',
  async (compiler, lto) => {
    const app = project({
      'é-dir/a-b.cc': `static ${BRANCHING}\nunsigned (*local)(unsigned) = halve;`,
      'shared.cc': `inline ${BRANCHING}\nunsigned (*shared)(unsigned) = halve;`,
      'cold.cc': hotFunction('cold'),
      'main.c': mainWith(
        `${exercise('local')} ${exercise('shared')}`,
        'extern unsigned (*local)(unsigned), (*shared)(unsigned);',
      ),
      'pgokit.toml': `build = "for f in */*.cc *.cc main.c; do ${compiler} -O2 -g -c $f; done; ${compiler} -O2 *.o -o app"
[[train]]\nrun = "./app"\n[recipe]\nlevel = 3\nlto = "${lto}"\nfocus = true`,
    });
    await app.optimizes();
    const flagged = async (file) => /^optimized:[^]*-O3/m.test((await app.pgokit('explain', file)).stdout);
    expect(await Promise.all(['é-dir/a-b.cc', 'shared.cc', 'cold.cc'].map(flagged))).toEqual([
      true,
      true,
      false,
    ]);
  },
);

test.each(['gcc', 'clang-22'])(
  'a cheaper instrumented build by %s counts the same as a full one',
  async (cc) => {
    const app = project({
      ...C_PROGRAM,
      'bin/cc': `#!/bin/sh\necho "$*" >>"$SCRATCH/calls"\nexec ${cc} "$@"\n`,
      'pgokit.toml': `build = "test -e $SCRATCH/slept || { touch $SCRATCH/slept; sleep 3; }; cc -O2 -c *.c && cc *.o -o app -Wl,-Map=app.map"
[[train]]\nrun = "./app"\n${SCORES_LTO.replace('ltrans', "-E 'ltrans|lto[.]'")}[recipe]\nlevel = 3\nlto = "full"\n${QUICK}`,
    });
    app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
    await app.tuneUntil(/full LTO, .*leads/, { args: ['--save-profile', '../cheap'] });
    const counting = app.read('../calls').match(/^(?=.*profile-generate)(?=.*-O3).* work\.c.*/gm);
    expect(counting.map((call) => /-flto/.test(call) && !/-fno-gcse/.test(call))).toEqual([false]);
    await app.optimizes('--save-profile', '../full');
    const countsIn = async (folder) => ({
      ...JSON.parse(await app.sh(`gunzip -c ../${folder}/counts-*`)),
      units: [],
    });
    const full = await countsIn('full');
    expect(JSON.stringify(full)).toContain('20000');
    expect(await countsIn('cheap')).toEqual(full);
  },
);

test('a recipe that changes only the link compiles nothing behind ccache, and its size counts a library once', async () => {
  const build = `ccache cc -O2 -fPIC -c work.c && cc -shared work.o -o libwork.so.1 && ln -s libwork.so.1 libwork.so && cc -O2 main.c ./libwork.so -o app`;
  const app = project({
    ...C_PROGRAM,
    'bin/cc': '#!/bin/sh\necho "$*" >>"$SCRATCH/calls"\nexec /usr/bin/gcc "$@"\n',
    'pgokit.toml': `build = "${build}"\nartifacts = ["app", "libwork.so*"]\n${tiedTraining('./app')}${QUICK}[recipe]\nallocator = "jemalloc"\n`,
  });
  Object.assign(app.env, { CCACHE_DISABLE: '1', PATH: `${app.path('bin')}:${app.env.PATH}` });
  const { last, result } = await app.tuneUntil(/jemalloc, /, { look: () => app.read('../calls') });
  expect(count(last, '^(?!.*-flto)(?=.*-fprofile-use).*-c work.c')).toBe(1);
  const delivered = result.artifacts.reduce((total, { size }) => total + size, 0);
  expect(result.recipes.find(({ outcome }) => outcome === 'won').size / delivered).toBeCloseTo(1, 1);
});
