// The cache of compiles must never change what is delivered.
import fs from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { C_PROGRAM, compileAll, config, hotFunction, RUST_WORK } from './support/programs.js';
import { OUT, project } from './support/project.js';

/** Of each source in one build of the last run: why it was compiled, or `reused`. */
function reasons(app, build) {
  const lines = app.read(`.pgokit/ledgers/run/${build}.jsonl`).trim().split('\n');
  const compiles = lines.map((line) => JSON.parse(line)).filter(({ sources }) => sources.length > 0);
  return Object.fromEntries(compiles.map(({ sources, reuse }) => [sources[0].path, reuse.miss ?? 'reused']));
}

const RUN = ['run', '--no-measure'];

const C_PROJECT = {
  'main.c': `#include <a.h>
#include "sub/b.h"
#include <outside.h>
#include <stdio.h>
#define COMPUTED(name) <name.h>
#include COMPUTED(c)
#if __has_include("optional.h")
#define OPTIONAL 1
#else
#define OPTIONAL 0
#endif
extern const char data[];
const char *date(void);
unsigned work(unsigned);
int main(void) {
  unsigned sum = 0;
  for (unsigned n = 0; n < 5000 + A; n++) sum += work(n);
  printf("%u %d %d %d %d %d %d %c %s\\n", sum, A, B, C, OUTSIDE, OPTIONAL, FLAG, data[0], date());
}
`,
  'work.c': hotFunction(),
  'embed.c': '__asm__(".pushsection .rodata\\n.globl data\\ndata: .incbin \\"data.txt\\"\\n.popsection");\n',
  'date.c': 'const char *date(void) { return __DATE__; }\n',
  'data.txt': '0',
  flags: '-DFLAG=0',
  'second/a.h': '#define A 0\n',
  'second/c.h': '#define C 0\n',
  'second/inner.h': '#define B 0\n',
  'sub/b.h': '#include "inner.h"\n',
  '../system-0/outside.h': '#define OUTSIDE 0\n',
  Makefile:
    'CFLAGS = -g -O2 -MMD -Ifirst -Isecond @flags\napp: main.o work.o embed.o date.o ; $(CC) -o $@ $^\n',
  'pgokit.toml': 'build = "make"\nartifacts = ["app"]\n[[train]]\nrun = "./app"\n',
};

/** Each changes the program, given a digit that is new. */
const C_EDITS = {
  'a header that keeps its size and time': (app, n) => {
    const name = app.has('first/a.h') ? 'first/a.h' : 'second/a.h';
    const { mtime } = fs.statSync(app.path(name));
    fs.utimesSync(app.write({ [name]: `#define A ${n}\n` }).path(name), mtime, mtime);
  },
  'a header in a new folder of the search path': (app, n) => app.write({ 'first/a.h': `#define A ${n}\n` }),
  'a header beside its includer': (app, n) => app.write({ 'sub/inner.h': `#define B ${n}\n` }),
  'a header whose name a macro gives': (app, n) => app.write({ 'first/c.h': `#define C ${n}\n` }),
  'a header that is only tested for': (app) =>
    app.has('optional.h') ? fs.rmSync(app.path('optional.h')) : app.write({ 'optional.h': '' }),
  'a system header': (app, n) =>
    app.write({ [`${app.env.C_INCLUDE_PATH}/outside.h`]: `#define OUTSIDE ${n}\n` }),
  'a variable': (app, n) => {
    app.write({ [`../system-${n}/outside.h`]: `#define OUTSIDE ${n}\n` });
    app.env.C_INCLUDE_PATH = app.path(`../system-${n}`);
  },
  'a response file': (app, n) => app.write({ flags: `-DFLAG=${n}` }),
  'an embedded file': (app, n) => app.write({ 'data.txt': String(n) }),
  'the date': (app, n) => (app.env.SOURCE_DATE_EPOCH = String(n * 1e6)),
};

/** Each compiler gets half of the edits, one in each run. SEED chooses the halves and their order. */
function halvesOf(edits) {
  const names = Object.keys(edits);
  const [order] = fc.sample(fc.shuffledSubarray(names, { minLength: names.length }), 1);
  return [
    ['gcc', order.slice(0, order.length / 2)],
    ['clang-22', order.slice(order.length / 2)],
  ];
}

test.each(halvesOf(C_EDITS))(
  'after any edit, %s delivers from a warm cache what it delivers without one',
  async (CC, edits) => {
    const app = project(C_PROJECT);
    Object.assign(app.env, { CC, C_INCLUDE_PATH: app.path('../system-0'), SOURCE_DATE_EPOCH: '0' });
    const plainOutput = () => app.checkout('plain').sh('make -sB && ./app && rm -r "$PWD"');
    await app.pgokit(...RUN);
    for (const [index, edit] of edits.entries()) {
      C_EDITS[edit](app, index + 1);
      await app.pgokit(...RUN);
      expect(await app.sh(`${OUT}/app`), edit).toBe(await plainOutput());
      expect(reasons(app, 'instrumented')['work.c'], edit).toMatch(
        /variable|response/.test(edit) ? /changed/ : 'reused',
      );
    }
    await app.sh(
      `cp ${OUT}/app ../warm; PGOKIT_CACHE_SIZE=0 "$PGOKIT" ${RUN.join(' ')}; cmp ../warm ${OUT}/app`,
    );
    expect(app.result().reuse.reused).toBe(0);
  },
);

const LTO_PROJECT = {
  'main.c': `#include <stdio.h>
extern const int outside, thin, late;
unsigned work(unsigned);
int main(void) {
  unsigned sum = 0;
  for (unsigned n = 0; n < 5000; n++) sum += work(n);
  printf("%u %d %d %d\\n", sum, outside, thin, late);
}
`,
  'work.c': hotFunction(),
  'exports.map': '{ local: *; };',
  '../libs/libscript.so': 'INPUT(-llate)',
  Makefile: `CFLAGS = -O2 -flto
LIBS = -L$(SCRATCH)/first -L$(SCRATCH)/libs -loutside -lthin -lscript -rdynamic -Wl,--version-script=exports.map
app: main.o work.o $(MORE) ; $(CC) $(CFLAGS) $(LINKER) -o $@ $^ $(LIBS)\n`,
  'pgokit.toml': C_PROJECT['pgokit.toml'],
};

/** Compiles a constant outside the project, and puts it in an archive there if `ar` has arguments. */
const constant = (app, name, n, ar) =>
  app.sh(`cd "$SCRATCH"; mkdir -p first libs; echo 'const int ${name} = ${n};' | gcc -c -xc - -o ${name}.o
${ar ? `ar ${ar} ${name}.o` : ''}`);

/** Each changes the program, and none of its compiles. */
const LINK_EDITS = {
  'a library': (app, n) =>
    constant(app, 'outside', n, `rc ${app.has('../first/liboutside.a') ? 'first' : 'libs'}/liboutside.a`),
  'a library that hides another': (app, n) => constant(app, 'outside', n, 'rc first/liboutside.a'),
  'a library that hides one in a linker script': (app, n) => constant(app, 'late', n, 'rc first/liblate.a'),
  'a member of a thin archive': (app, n) => constant(app, 'thin', n),
  'a version script': (app) => app.write({ 'exports.map': '{ global: main; local: *; };' }),
  'a variable of the linker': (app, n) => (app.env.LD_RUN_PATH = `/nowhere/${n}`),
};

async function ltoProject(env) {
  const app = project(LTO_PROJECT);
  Object.assign(app.env, env);
  await constant(app, 'outside', 0, 'rc libs/liboutside.a');
  await constant(app, 'late', 0, 'rc libs/liblate.a');
  await constant(app, 'thin', 0, 'rcT libs/libthin.a');
  return app;
}

/** Why the last run's optimized build linked its program, or `reused`. */
function linkReason(app) {
  const lines = app.read('.pgokit/ledgers/run/optimized.jsonl').trim().split('\n');
  const { reuse } = lines.map((line) => JSON.parse(line)).findLast(({ link }) => link);
  return reuse.miss ?? 'reused';
}

test.each(halvesOf(LINK_EDITS))('%s links with LTO again only if an input has changed', async (CC, edits) => {
  const app = await ltoProject({ CC, LINKER: CC === 'gcc' ? '' : '-fuse-ld=lld', SOURCE_DATE_EPOCH: '1' });
  const behaviour = (file) =>
    `${file}; readelf -d ${file} | sed -n 's|.*path: ||p'; nm -Dj --defined-only ${file}`;
  await app.pgokit(...RUN);
  for (const [index, edit] of edits.entries()) {
    await LINK_EDITS[edit](app, index + 1);
    await app.pgokit(...RUN);
    expect(linkReason(app), edit).toMatch(/changed$/);
    expect(await app.sh(behaviour(`${OUT}/app`)), edit).toBe(
      await app.checkout(`plain-${index}`).sh(`make -sB; ${behaviour('./app')}`),
    );
  }
  app.env.SOURCE_DATE_EPOCH = '2';
  await app.write({ 'work.c': `${hotFunction()}/* A new comment. */\n` }).pgokit(...RUN);
  expect(linkReason(app)).toBe('reused');
  await app.sh(
    `cp ${OUT}/app ../warm; PGOKIT_CACHE_SIZE=0 "$PGOKIT" ${RUN.join(' ')}; cmp ../warm ${OUT}/app`,
  );
});

test('a link with LTO runs each time if it may read or write more than the linker lists', async () => {
  const app = await ltoProject({ CC: 'gcc', MORE: 'embed.o' });
  await app.write({ 'embed.c': C_PROJECT['embed.c'], 'data.txt': '0' }).pgokit(...RUN);
  expect(linkReason(app)).toBe('embed.o has intermediate code that is not in the cache');
  Object.assign(app.env, { MORE: '', LINKER: '-Wl,-Map=app.map' });
  await app.pgokit(...RUN);
  expect((await app.pgokit('explain', 'app')).stdout).toContain(
    'because its linker has the option -Map=app.map',
  );
});

test('a repeated warning quotes the source as it is now', async () => {
  const sources = (word) => ({
    'main.c': `extern int other;\n${hotFunction()}
int main(void) { int unused; // The compile's ${word} words.
  for (int n = 0; n < 5000; n++) work(n + other);
}\n`,
    'other é.c': `long other = 1; // The link's ${word} words.\n`,
  });
  const cc = 'gcc -O2 -flto -Wall -fdiagnostics-color=always';
  const app = project({
    ...sources('old'),
    'pgokit.toml': `build = "${cc} -c main.c && ${cc} -c other*.c -o b.o && ${cc} main.o b.o -o app"
[[train]]\nrun = "./app"\n`,
  });
  await app.pgokit(...RUN);
  await app.write(sources('new')).pgokit(...RUN);
  expect(app.read('.pgokit/logs/optimized.log').match(/The \w+'s \w+ words/g)).toEqual([
    "The compile's new words",
    "The link's new words",
  ]);
  expect(reasons(app, 'optimized')).toEqual({ 'main.c': 'main.c changed', 'other é.c': 'reused' });
  await app.write({ 'main.c': `${app.read('main.c')}// No warning quotes this.\n` }).pgokit(...RUN);
  expect(reasons(app, 'optimized')['main.c']).toBe('reused');
});

test.each([
  ['g++', '-g', 'reused'],
  ['clang++-22', '', 'reused'],
  ['clang++-22', '-gdwarf-5', 'main.cc changed'],
])('after an edit to comments, %s %s delivers what it does without a cache', async (CXX, flags, reason) => {
  const app = project({
    'main.cc': `// The old words.
extern "C" int printf(const char *, ...);
static struct Start { Start() { printf("%d\\n", __LINE__); } } start;
${hotFunction()}
int main() { for (int n = 0; n < 5000; n++) work(n); }\n`,
    'pgokit.toml': `build = "${CXX} -O2 ${flags} main.cc -o app"\n[[train]]\nrun = "./app"\n`,
  });
  await app.pgokit(...RUN);
  const reworded = app.read('main.cc').replace('old words', 'new and longer words');
  await app
    .write({ 'main.cc': `${reworded.replace('start;', 'start; /* Beside. */')}\n// Below.\n` })
    .pgokit(...RUN);
  for (const build of ['baseline', 'instrumented', 'optimized'])
    expect(reasons(app, build)['main.cc']).toBe(reason);
  await app.sh(
    `cp ${OUT}/app ../warm; PGOKIT_CACHE_SIZE=0 "$PGOKIT" ${RUN.join(' ')}; cmp ../warm ${OUT}/app`,
  );
  if (CXX !== 'g++') return;
  await app.write({ 'main.cc': `// Above.\n${reworded}` }).pgokit(...RUN);
  expect(await app.sh(`${OUT}/app`)).toBe('4\n');
});

test('a second run compiles what has changed, repeats the warnings, and says why', async () => {
  const app = project({
    'main.c': 'unsigned work(unsigned);\nint main(void) { for (int n = 0; n < 5000; n++) work(n); }\n',
    'work.c': `#warning mind this\n${hotFunction()}`,
    'cold.c': '#include "cold.h"\nint cold(void) { return COLD; }\n',
    'cold.h': '#define COLD 1\n',
    'checks.c': 'unsigned work(unsigned);\nint main(void) { work(1); }\n',
    Makefile: `CFLAGS = -O2 -B tools
all: app checks
app: main.o work.o cold.o ; $(CC) -o $@ $^
checks: checks.o work.o ; $(CC) -o $@ $^\n`,
    'pgokit.toml': 'build = "make"\ntest = "./checks"\nartifacts = ["app"]\n[[train]]\nrun = "./app"\n',
  });
  app.env.XDG_CACHE_HOME = app.path('../cache');
  await app.sh('mkdir tools; cp /usr/bin/as tools');
  await app.optimizes();
  expect(reasons(app, 'optimized')).toMatchObject({ 'cold.c': 'reused', 'checks.c': 'reused' });
  expect(reasons(app, 'instrumented')).toMatchObject({
    'checks.c': 'reused',
    'work.c': 'it was not in the cache',
  });

  app.write({ 'cold.h': '#define COLD 2\n' });
  const { stdout } = await app.optimizes();
  expect(reasons(app, 'optimized')).toEqual({
    'main.c': 'reused',
    'work.c': 'reused',
    'cold.c': 'reused',
    'checks.c': 'reused',
  });
  expect(stdout).toMatch(/^reused: 10 of 12 compiles.* of CPU time$/m);
  expect(app.result().match).toBe(1);
  expect(app.read('.pgokit/logs/optimized.log')).toContain('mind this');
  expect((await app.pgokit('explain', 'cold.c')).stdout).toMatch(
    /compiled, because cold\.h changed[^]*taken from the cache/,
  );

  await app.sh(
    'for file in $(find ../cache/pgokit/compiles -name 0); do printf x | dd of=$file conv=notrunc; done',
  );
  await app.optimizes();
  expect(reasons(app, 'baseline')['work.c']).toMatch(/damaged/);

  await app.sh('echo >>tools/as');
  await app.optimizes();
  expect(reasons(app, 'baseline')['work.c']).toBe('the compiler changed');

  await app.write({ 'tools/as': '#!/bin/sh\nexec /usr/bin/as "$@"\n' }).optimizes();
  expect(reasons(app, 'baseline')['work.c']).toBe('it runs as, which is a script');

  await app.pgokit('clean');
  expect(await app.sh('find ../cache/pgokit/compiles -name 0')).toBe('');
});

test('a crate is compiled again when a file or variable that it or its macro reads has changed', async () => {
  const crate = (name, rest = '') =>
    `[package]\nname = "${name}"\nversion = "0.1.0"\nedition = "2021"\n${rest}`;
  const uses = (...names) =>
    `[dependencies]\n${names.map((name) => `${name} = { path = "../${name}" }\n`).join('')}`;
  const app = project({
    'Cargo.toml': '[workspace]\nmembers = ["app"]\nresolver = "2"\n',
    'app/Cargo.toml': crate('app', uses('hot', 'text', 'word', 'expanded', 'commit')),
    'app/src/main.rs': `fn main() {
  let sum: u64 = (0..20000).map(|n| hot::rust_work(n) as u64).sum();
  println!("{} {} {} {} {}", text::text(), word::word(), expanded::value(), commit::SHA, sum > 0);
}`,
    ...{ 'hot/Cargo.toml': crate('hot'), 'hot/src/lib.rs': RUST_WORK },
    ...{ 'text/Cargo.toml': crate('text'), 'text/text.txt': 'a' },
    'text/src/lib.rs': 'pub fn text() -> &\'static str { include_str!("../text.txt") }',
    'word/Cargo.toml': crate('word'),
    'word/src/lib.rs': 'pub fn word() -> &\'static str { option_env!("WORD").unwrap_or("none") }',
    ...{ 'reader/Cargo.toml': crate('reader', '[lib]\nproc-macro = true\n'), '../value.txt': '1' },
    'reader/src/lib.rs': `use proc_macro::TokenStream;
#[proc_macro] pub fn read(_: TokenStream) -> TokenStream { std::fs::read_to_string(concat!(env!("SCRATCH"), "/value.txt")).unwrap().parse().unwrap() }`,
    ...{ 'facade/Cargo.toml': crate('facade', uses('reader')), 'facade/src/lib.rs': 'pub use reader::read;' },
    'variable/Cargo.toml': crate('variable', '[lib]\nproc-macro = true\n'),
    'variable/src/lib.rs': `use proc_macro::TokenStream;
#[proc_macro] pub fn sha(_: TokenStream) -> TokenStream { std::env::var("GITHUB_SHA").unwrap().parse().unwrap() }`,
    'commit/Cargo.toml': crate('commit', uses('variable')),
    'commit/src/lib.rs': 'pub const SHA: u32 = variable::sha!();',
    'expanded/Cargo.toml': crate('expanded', uses('facade')),
    'expanded/src/lib.rs': 'pub fn value() -> u32 { facade::read!() }',
    'pgokit.toml': 'build = "cargo build --release --offline"\n[[train]]\nrun = "target/release/app"\n',
  });
  app.env.GITHUB_SHA = '1';
  await app.pgokit(...RUN);
  app.write({ 'text/text.txt': 'b', '../value.txt': '2' });
  Object.assign(app.env, { WORD: 'set', GITHUB_SHA: '3' });
  await app.pgokit(...RUN);
  expect(await app.sh(`${OUT}/target/release/app`)).toBe('b set 2 3 true\n');
  expect(reasons(app, 'instrumented')).toMatchObject({
    'hot/src/lib.rs': 'reused',
    'reader/src/lib.rs': 'reused',
    'word/src/lib.rs': '$WORD changed',
    'commit/src/lib.rs': expect.stringMatching(
      /^the macros in libvariable-\w+\.so may read files, variables/,
    ),
    'expanded/src/lib.rs': expect.stringMatching(/^the macros in libreader-\w+\.so may read files/),
  });
});

test('a Rust program is linked again only if an input has changed', async () => {
  const app = project({
    'Cargo.toml': `[package]\nname = "app"\nversion = "0.1.0"\nedition = "2021"
[dependencies]\nfacade = { path = "facade" }\n[profile.release]\nstrip = true\n`,
    'facade/Cargo.toml': `[package]\nname = "facade"\nversion = "0.1.0"\nedition = "2021"
[dependencies]\npure = { path = "../pure" }\n`,
    'facade/src/lib.rs': 'pub use pure::linked;',
    'pure/Cargo.toml':
      '[package]\nname = "pure"\nversion = "0.1.0"\nedition = "2021"\n[lib]\nproc-macro = true\n',
    'pure/src/lib.rs': `use proc_macro::TokenStream;
#[link(name = "tool")] extern "C" { static tool: i32; }
#[proc_macro] pub fn linked(_: TokenStream) -> TokenStream { unsafe { tool }.to_string().parse().unwrap() }`,
    'build.rs': `#[link(name = "tool")] extern "C" { static tool: i32; }
fn main() {
  println!("cargo:rustc-env=TOOL={}", unsafe { tool });
  println!("cargo:rustc-link-search=native={}/native", env!("SCRATCH"));
}`,
    'src/lib.rs': `#[link(name = "thin", kind = "static")] extern "C" { pub static thin: i32; }
pub const LINKED: i32 = facade::linked!();`,
    'src/main.rs': `${RUST_WORK}
#[link(name = "outside")] extern "C" { static outside: i32; }
fn main() {
  let sum: u64 = (0..20000).map(|n| rust_work(n) as u64).sum();
  println!("{} {}{} {} {}", unsafe { outside }, env!("TOOL"), app::LINKED, unsafe { app::thin }, sum > 0);
}\n`,
    'pgokit.toml': `build = "cargo build --release --offline"\nartifacts = ["target/release/app"]
[[train]]\nrun = "target/release/app"\n`,
  });
  app.env.LIBRARY_PATH = `${app.path('../first')}:${app.path('../libs')}`;
  const program = `${OUT}/target/release/app`;
  const run = async () => {
    await app.pgokit(...RUN);
    return [await app.sh(program), reasons(app, 'optimized')['src/main.rs']];
  };
  await constant(app, 'outside', 1, 'rc libs/liboutside.a');
  await constant(app, 'tool', 1, 'rc libs/libtool.a');
  await app.sh('mkdir ../native');
  await constant(app, 'thin', 1, 'rcT native/libthin.a');
  await run();
  expect(reasons(app, 'instrumented')['build.rs']).toBe('reused');
  app.env.UNREAD = 'set';
  expect(await run()).toEqual(['1 11 1 true\n', 'reused']);
  await app.sh(
    `cp ${program} ../warm; PGOKIT_CACHE_SIZE=0 "$PGOKIT" ${RUN.join(' ')}; cmp ../warm ${program}`,
  );
  await constant(app, 'outside', 2, 'rc first/liboutside.a');
  expect(await run()).toEqual(['2 11 1 true\n', 'the set of libraries on its search path changed']);
  await constant(app, 'tool', 2, 'rc libs/libtool.a');
  expect((await run())[0]).toBe('2 22 1 true\n');
  await constant(app, 'thin', 2);
  app.write({
    'src/main.rs': `${app.read('src/main.rs')}std::arch::global_asm!(".incbin \\"Cargo.toml\\"");`,
  });
  expect(await run()).toEqual(['2 22 2 true\n', 'src/main.rs has .incbin']);
});

test('counts that differ only by chance are kept, and those of other work are not', async () => {
  const app = project({
    'main.c': `#include <stdio.h>
unsigned work(unsigned);
void rare(void);
int main(void) {
  int count = 0, more = 0;
  scanf("%d %d", &count, &more);
  while (count--) work(count);
  while (more--) rare();
}\n`,
    'work.c': hotFunction(),
    'rare.c': 'void rare(void) {}\n',
    // With a `step` of 1, each run counts a little further than the last, as if by chance.
    'train.sh': `cd "$SCRATCH"; read count step more <count; echo "$((count + step)) $step $more" >count
cd - >/dev/null; echo $count $more | ./app`,
    'pgokit.toml': 'build = "cc -O2 main.c work.c rare.c -o app"\n[[train]]\nrun = "sh train.sh"\n',
  });
  const runWith = (count) => app.write({ '../count': `${count}\n` }).pgokit(...RUN);
  const countsAfter = async (count) => (await runWith(count)).result.workloads[0].counts;
  const before = await countsAfter('99990 0');
  // This program counts the same in every run, so an empty cache would give exactly the new counts.
  const first = await countsAfter('100000 0');
  expect(first).toBeGreaterThan(before);
  app.write({ 'work.c': `/* This moves every line. */\n${hotFunction()}` });
  const { result, stdout } = await runWith('100010 1 1');
  expect(result.workloads[0].counts).toBe(first);
  expect(stdout).toMatch(/^reused: .*the last training's counts, which differ/m);
  expect(reasons(app, 'optimized')['main.c']).toBe('reused');
  expect(app.result().match).toBe(1);
  // A function that the last training did not reach, in far less than 2% of the counts.
  expect(await countsAfter('100000 0 120')).toBeGreaterThan(first);
  expect(await countsAfter('200000 0')).toBeGreaterThan(1.9 * first);
});

test.each([
  ['once', '', 1],
  ['in each build if it asks for the flags', 'echo "CFLAGS += $("$PGOKIT" flags)" >>Makefile', 3],
  [
    'again if its files fail in another copy',
    `echo "\\ttest $(pwd | rev) = \\$\\$(pwd | rev)" >>Makefile`,
    3,
  ],
])('a project is configured %s', async (_, more, times) => {
  const app = project({
    ...C_PROGRAM,
    configure: `#!/bin/sh\necho >>"$SCRATCH/configured"; echo checking
echo "app: main.o work.o ; cd $PWD && cc -o app main.o work.o" >Makefile\n${more}\n`,
    'pgokit.toml': 'build = "./configure && make"\n[[train]]\nrun = "./app"\n',
  });
  expect((await app.pgokit(...RUN)).result.match).toBe(1);
  expect(app.read('../configured')).toHaveLength(times);
  expect(app.read('.pgokit/logs/baseline.log')).toMatch(/checking[^]*main\.c/);
});

test('a test suite that is also the training runs once in each build, and still fails as the test', async () => {
  const suite = 'echo >>"$SCRATCH/runs"; ./app; test ! -e "$SCRATCH/broken"';
  const app = project({
    ...C_PROGRAM,
    'pgokit.toml': config(compileAll('cc'), `run = '${suite}'`, `test = '${suite}'`),
  });
  expect((await app.pgokit(...RUN)).result.verification).toMatch(/test passed/);
  expect(app.read('../runs')).toHaveLength(3);
  await app.write({ '../broken': '' }).fails('test-failed', ...RUN);
});
