// The ingredients that change more than speed, and other compilers. Each test looks at the program that was built.
import fs from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { operate } from '../src/commands/operate.ts';
import { hugePageMode } from '../src/system/host.ts';
import { otherCompilers } from '../src/tune/compilers.ts';
import { planSearch } from '../src/tune/search-space.ts';
import { makeReference } from '../src/verify/candidate.ts';
import { CopyBuilder } from '../src/build/copy-builder.ts';
import { needs } from './support/needs.js';
import { C_PROGRAM, D_WORK, exercise, hotFunction, mainWith, RUST_WORK } from './support/programs.js';
import { CACHE, OUT, project, TOOLS } from './support/project.js';

const building = (build, recipe, files, { run = './app', top = '' } = {}) =>
  project({
    'pgokit.toml': `build = ${JSON.stringify(build)}\n${top}\n[[train]]\nrun = "${run}"
[allocators]\nmimalloc = "${TOOLS}/mimalloc"\n[recipe]\n${recipe}\n`,
    ...files,
  });

const libraries = async (app, file) => (await app.sh(`readelf -d ${file}`)).match(/(?<=NEEDED.*\[).*(?=\])/g);

/** glibc's smallest block has 24 bytes, and the others' have 8. Only an argument makes the program say which it got. */
const PROBE =
  'if (count > 1) printf("%zu %zu\\n", malloc_usable_size(malloc(1)), malloc_usable_size(from_library()));';
const ALLOCATING = {
  'main.c': mainWith(`${PROBE} else ${exercise()}`, '#include <malloc.h>\nvoid *from_library(void);'),
  'work.c': hotFunction(),
  'part.c': '#include <string.h>\nvoid *from_library(void) { static char none[1]; return strdup(none); }\n',
};
const OWN_MALLOC = `#include <stddef.h>
void *__libc_malloc(size_t);
__attribute__((weak)) void *malloc(size_t size) { return __libc_malloc(size); }
`;

describe('an allocator', () => {
  test.each([
    ['mimalloc', 'gcc', 'lto = "full"'],
    ['jemalloc', 'clang-22 -fuse-ld=mold -Wl,--gc-sections', ''],
    ['jemalloc', 'gcc', 'bolt = true'],
  ])(
    '%s serves a program of %s and its libraries, and goes into none of them. %s',
    async (allocator, cc, more) => {
      const build = `${cc} -O2 -shared -fPIC part.c -o libpart.so && ${cc} -O2 main.c work.c -L. -lpart -Wl,-rpath,'$ORIGIN' -o app`;
      const app = building(build, `allocator = "${allocator}"\n${more}`, ALLOCATING);
      const { result } = await app.optimizes();
      expect(result).toMatchObject({ match: 1, verified: true });
      expect(result.diagnostics.filter(({ severity }) => severity !== 'note')).toEqual([]);
      expect(await app.sh(`${OUT}/app sizes`)).toBe('8 8\n');
      expect(await libraries(app, `${OUT}/app`)).toSatisfy((names) =>
        names.every((name) => /^lib(part|c|m)\.so/.test(name)),
      );
      expect(await app.sh(`nm -D --defined-only ${OUT}/libpart.so ${OUT}/app`)).not.toMatch(
        /mi_|mallctl|malloc[^]*\/app:/,
      );
    },
  );

  test('reaches operator new, which still throws, and travels with a saved profile', async () => {
    const app = building('g++ -O2 main.cc -o app', 'allocator = "mimalloc"', {
      'main.cc': `#include <cstdio>
#include <malloc.h>
#include <new>
char *volatile block;
int main(int count, char **) {
  try { block = new char[(1ul << 62) + count]; } catch (std::bad_alloc &) { puts("refused"); }
  if (count > 1) printf("%zu\\n", malloc_usable_size(block = new char));
}`,
    });
    await app.optimizes('--save-profile', '../saved');
    const other = app
      .checkout('other')
      .write({ 'pgokit.toml': `[allocators]\nmimalloc = "${TOOLS}/mimalloc"` });
    await other.pgokit('optimize', '--profile', '../saved', '--', 'g++ -O2 main.cc -o app');
    expect(await other.sh('./app size')).toBe('refused\n8\n');
  });

  test('mimalloc keeps free pages for a second, unless the environment says otherwise', async () => {
    const freeing = `static char *volatile blocks[20000];
for (int at = 0; at < 20000; at++) blocks[at] = memset(malloc(999), 1, 999);
for (int round = 0; round < 4; round++) {
  for (int at = 0; at < 20000; at++) free(blocks[at]), at % 5000 || usleep(30000);
  for (int at = 0; at < 20000; at++) blocks[at] = memset(malloc(999), 1, 999);
}
struct rusage used;
getrusage(RUSAGE_SELF, &used);
if (count > 1) printf("%ld", used.ru_minflt);`;
    const headers = ['stdlib.h', 'string.h', 'sys/prctl.h', 'sys/resource.h', 'unistd.h'].map(
      (name) => `#include <${name}>`,
    );
    const app = building('gcc -O2 main.c -o app', 'allocator = "mimalloc"', {
      'main.c': mainWith(`prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);\n${freeing}`, headers.join('\n')),
    });
    await app.optimizes();
    const faultsWith = async (setting) => Number(await app.sh(`${setting} ${OUT}/app faults`));
    expect(await faultsWith('')).toBeLessThan(0.7 * (await faultsWith('MIMALLOC_RESET_DELAY=25')));
  });

  test('goes into a static program under instrument and optimize, and into no configure check', async () => {
    const build =
      'cp main.c conftest.c && gcc conftest.c work.c part.c -o conftest && gcc -O2 -static main.c work.c part.c -o app';
    const app = building(build, 'allocator = "jemalloc"', ALLOCATING);
    await app.pgokit('instrument');
    await app.pgokit('train');
    await app.pgokit('optimize');
    expect(await app.sh('./app sizes; ./conftest sizes')).toBe('8 8\n24 24\n');
  });

  test('stays out of each program that brings its own', async () => {
    const link = 'gcc main.o work.o part.o';
    const build = `gcc -O2 -c main.c work.c part.c own.c && ${link} -o app && ${link} own.o -o defines &&
      ${link} -fuse-ld=mold -Wl,--as-needed -ljemalloc -o links && clang-22 main.o work.o part.o -fsanitize=address -o sanitized`;
    const app = building(build, 'allocator = "mimalloc"', { ...ALLOCATING, 'own.c': OWN_MALLOC });
    const { result } = await app.optimizes();
    expect(await app.sh(`cd ${OUT}; grep -l mimalloc app defines links sanitized`)).toBe('app\n');
    expect(await libraries(app, `${OUT}/links`)).toContain('libjemalloc.so.2');
    const notes = result.diagnostics.filter(({ id }) => id === 'ingredient-left-out');
    expect(notes.map(({ message }) => message)).toEqual([
      'Linked without mimalloc: defines, links, sanitized, because it brings an allocator of its own.',
    ]);
  });

  test('fails the recipe where the program would hide it from its libraries', async () => {
    const build = 'gcc -O2 main.c work.c part.c -Wl,--version-script=hide.map -o app';
    const app = building(build, 'allocator = "jemalloc"', { ...ALLOCATING, 'hide.map': '{ local: *; };' });
    expect((await app.fails('bad-recipe', 'run', '--no-measure')).message).toMatch(/jemalloc.*app.*hides/);
  });

  test.each([
    ['nowhere', 'tool-missing', 'does not exist'],
    ['work.c', 'tool-missing', 'is no static archive'],
    ['prefixed.o', 'bad-recipe', 'does not define malloc'],
  ])('that is named as %s is refused', async (named, id, reason) => {
    const app = building('gcc -O2 main.c work.c -o app', 'allocator = "mimalloc"', C_PROGRAM);
    await app.edit('pgokit.toml', `${TOOLS}/mimalloc`, named).sh('gcc -c work.c -o prefixed.o');
    expect((await app.fails(id, 'run', '--no-measure')).message).toContain(reason);
  });

  test('is found to be the cause of a failure', async () => {
    const app = building('gcc -O2 main.c work.c -o app', 'allocator = "jemalloc"', {
      ...C_PROGRAM,
      'main.c': mainWith(
        `${exercise()} printf("%zu\\n", malloc_usable_size(malloc(1)));`,
        '#include <malloc.h>',
      ),
    });
    expect((await app.fails('output-differs', 'run', '--no-measure')).fix).toContain('Take `allocator` out');
  });

  test('serves a Rust program, unless it or a crate of it has a global allocator', async () => {
    const own = '#[global_allocator] static OWN: std::alloc::System = std::alloc::System;';
    const main = `${RUST_WORK} extern "C" { fn malloc_usable_size(block: *const u8) -> usize; }
fn main() {
  println!("{}", (0..2000).map(|n| rust_work(n) as u64).sum::<u64>());
  if std::env::args().len() > 1 { println!("{}", unsafe { malloc_usable_size(&*Box::new(1u8)) }); }
}`;
    const build = `rustc -O --crate-type rlib heap.rs && rustc -O -Cstrip=symbols app.rs && rustc -O own.rs &&
      rustc -O --extern heap=libheap.rlib borrows.rs`;
    const app = building(build, 'allocator = "jemalloc"', {
      'app.rs': `#[cfg(target_env = "musl")] ${own} ${main}`,
      'own.rs': `${own} ${main}`,
      'heap.rs': own,
      'borrows.rs': `extern crate heap; ${main}`,
    });
    expect((await app.optimizes()).result.match).toBe(1);
    expect(await app.sh(`for each in app own borrows; do ${OUT}/$each size | tail -1; done`)).toBe(
      '8\n24\n24\n',
    );
  });
});

test.each(['', 'allocator = "mimalloc"', 'allocator = "jemalloc"'])(
  'huge pages are asked for, for small blocks and for large ones. %s',
  async (allocator) => {
    // "hg" is the kernel's mark of the request, whatever the machine then does about it.
    const app = building('gcc -O2 main.c work.c -o app', `huge_pages = true\n${allocator}`, {
      ...C_PROGRAM,
      'main.c': mainWith(
        `${exercise()} if (count < 2) return 0;
  void *volatile small; for (int n = 0; n < 200000; n++) small = malloc(500);
  show(small), show(realloc(calloc(50, 1 << 20), 90 << 20));`,
        `#include <string.h>
static void show(void *block) {
  FILE *maps = fopen("/proc/self/smaps", "r");
  char line[500]; unsigned long from, to; int holds = 0;
  while (fgets(line, sizeof line, maps))
    if (sscanf(line, "%lx-%lx", &from, &to) == 2) holds = from <= (unsigned long)block && (unsigned long)block < to;
    else if (holds && strstr(line, "VmFlags")) puts(strstr(line, " hg") ? "huge" : "small");
}`,
      ),
    });
    await app.optimizes();
    expect(await app.sh(`env -i ${OUT}/app show`)).toMatch(/\nhuge\nhuge\n$/);
  },
);

test("huge pages leave the user's own settings of malloc as they are, and go with pgokit's", async () => {
  const recipe = 'huge_pages = true\nmalloc_settings = ["no_fastbins", "padding"]';
  const app = building('gcc -O2 main.c work.c -o app', recipe, {
    ...C_PROGRAM,
    'main.c': mainWith(
      `${exercise()} if (count < 2) return 0;
  void *volatile block = malloc(1); printf("%zu\\n", mallinfo2().arena >> 20);`,
      '#include <malloc.h>',
    ),
  });
  await app.optimizes();
  const settings = ['', 'MALLOC_TOP_PAD_=2097152', 'GLIBC_TUNABLES=glibc.malloc.top_pad=1048576'];
  const megabytes = await app.sh(settings.map((each) => `${each} ${OUT}/app heap | tail -1`).join(';'));
  expect(megabytes).toBe('32\n2\n1\n');
});

describe.skipIf(hugePageMode() === 'never')('huge pages for code', () => {
  /** 6 MB of code hold two whole huge pages wherever they are loaded, and the middle is in one of them. */
  const LARGE = {
    'work.c': hotFunction(),
    'large.s': `.globl large, middle\nlarge: .fill 3 << 20, 1, 0x90\nmiddle: .fill 3 << 20, 1, 0x90\nret
.section .note.GNU-stack, "", @progbits\n`,
    'main.c': mainWith(
      `large(); ${exercise()} if (count < 2) return 0;
  FILE *maps = fopen("/proc/self/smaps", "r");
  char line[500], access[5]; unsigned long from, to, size; int holds = 0;
  while (fgets(line, sizeof line, maps))
    if (sscanf(line, "%lx-%lx %4s", &from, &to, access) == 3) {
      holds = from <= (unsigned long)middle && (unsigned long)middle < to;
      if (holds || access[1] == 'w' && access[2] == 'x') printf("%s ", access);
    } else if (holds && sscanf(line, "Anonymous: %lu", &size) == 1) puts(size ? "moved" : "in the file");`,
      'void large(void), middle(void);',
    ),
    'without.c': `#include <sys/prctl.h>\n#include <unistd.h>
int main(int count, char **words) { prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0); return execv(words[1], words + 1); }`,
  };

  test.each(['-pie', '-static'])('hold the code of a program with %s, and are not writable', async (kind) => {
    const app = building(`gcc -O2 ${kind} main.c work.c large.s -o app`, 'huge_code = true', LARGE);
    expect((await app.optimizes()).result).toMatchObject({ match: 1, verified: true });
    const shown = await app.sh(`gcc without.c -o without
      ${OUT}/app show | tail -1; ./without ${OUT}/app show | tail -1`);
    expect(shown).toBe('r-xp moved\nr-xp in the file\n');
  });
});

test.each([
  ['gcc -O2 main.c sum.c', 'sum.c', 'double sum(double a, double b, double c) { return a * b + c; }'],
  ['clang-22 -O2 main.c sum.c', 'sum.c', 'double sum(double a, double b, double c) { return a * b + c; }'],
  [
    'ldc2 -betterC -O -c sum.d && gcc -O2 main.c sum.o',
    'sum.d',
    'extern (C) double sum(double a, double b, double c) { return a * b + c; }',
  ],
  [
    'rustc -O --crate-type staticlib sum.rs && gcc -O2 main.c libsum.a',
    'sum.rs',
    '#[no_mangle] pub extern "C" fn sum(a: f64, b: f64, c: f64) -> f64 { if cfg!(target_feature = "fma") { a.mul_add(b, c) } else { a * b + c } }',
  ],
])('a CPU level gives wider instructions and fuses nothing: %s', async (build, file, source) => {
  const app = building(`${build} -o app`, 'cpu = "x86-64-v3"', {
    [file]: source,
    'main.c': mainWith('printf("%a\\n", sum(0.1, 10 * count, -1));', 'double sum(double, double, double);'),
  });
  await app.optimizes();
  expect(await app.sh(`objdump -d --disassemble=sum ${OUT}/app`)).toMatch(/vmulsd[^]*vaddsd/);
});

test("a shared library's calls of its own functions are bound, and it exports what it did", async () => {
  const build =
    "gcc -O2 -shared -fPIC work.c outer.c -o libwork.so && gcc -O2 main.c -L. -lwork -Wl,-rpath,'$ORIGIN' -o app";
  const app = building(build, 'bind_locally = true', {
    'work.c': hotFunction(),
    'outer.c': 'unsigned work(unsigned);\nunsigned outer(unsigned n) { return work(n) + 1; }\n',
    'main.c': mainWith(exercise('outer'), 'unsigned outer(unsigned);'),
  });
  await app.optimizes();
  expect(await app.sh(`objdump -d --disassemble=outer ${OUT}/libwork.so`)).toMatch(/call.*<work>/);
  expect(await app.sh(`nm -D ${OUT}/libwork.so`)).toContain('T work');
});

test("with inlining, GCC inlines a library's exported function, and its variable is still the program's", async () => {
  const build =
    "gcc -O2 -shared -fPIC part.c -o libpart.so && gcc -O2 -no-pie main.c -L. -lpart -Wl,-rpath,'$ORIGIN' -o app";
  const app = building(build, 'bind_locally = "inline"', {
    'part.c': `unsigned step;\nunsigned inner(unsigned n) { return n % 7 ? n + step : 0; }
unsigned outer(unsigned n) { return inner(n) + 1; }\n`,
    'main.c': mainWith(`step = 5; ${exercise('outer')}`, 'extern unsigned step, outer(unsigned);'),
  });
  expect((await app.optimizes()).result).toMatchObject({ match: 1, verified: true });
  expect(await app.sh(`objdump -d --disassemble=outer ${OUT}/libpart.so`)).not.toMatch(/call/);
  expect(await app.sh(`nm -D ${OUT}/libpart.so`)).toContain('T inner');

  app.edit('pgokit.toml', '-shared', '-shared -Wl,--dynamic-list-cpp-new');
  expect((await app.fails('bad-recipe', 'run', '--no-measure')).fix).toContain('bind_locally = true');
});

const THROWING = `#include <iostream>
#include <stdexcept>
#include <string>
__attribute__((noinline)) void check(int n) { if (n > 1) throw std::runtime_error("thrown"); }
__attribute__((noinline)) void never(int n) noexcept { std::string text(99, 'x'); try { check(n); } catch (int) {} }
int main(int count, char **) {
  never(count);
  try { check(9); } catch (std::exception &cause) { std::cout << cause.what() << " " << __cplusplus << std::endl; }
}`;

test('the C++ library goes into programs, but not beside a library that loads it', async () => {
  const build = `g++ -O2 -c main.cc && g++ main.o -o app && gcc main.o -lstdc++ -o named &&
    g++ -O2 -shared -fPIC -Dmain=part main.cc -o libpart.so && g++ main.o -Wl,--no-as-needed ./libpart.so -o mixed`;
  const app = building(build, 'static_cxx = true', { 'main.cc': THROWING });
  await app.optimizes();
  const loads = async (name) => (await libraries(app, `${OUT}/${name}`)).includes('libstdc++.so.6');
  expect(await Promise.all(['app', 'named', 'mixed', 'libpart.so'].map(loads))).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

describe('another compiler', () => {
  const CONDA = `${TOOLS}/gcc/bin`;

  test.each(['links', 'its folder'])(
    'GCC 16, on PATH by %s, builds with the headers and libraries of the system',
    async (way) => {
      needs('gcc');
      const build = `gcc -O2 -c old.c && g++ -O2 -c main.cc && ar rcs libold.a old.o && g++ main.o -u old libold.a -lz -o app`;
      const app = building(build, `compiler = "gcc-16"\n${way === 'links' ? 'lto = "full"' : ''}`, {
        'main.cc': THROWING,
        'old.c': '#include <zlib.h>\ntypedef int bool;\nbool old() { return puts(zlibVersion()); }\n',
      });
      for (const name of ['gcc', 'g++'])
        fs.symlinkSync(`${CONDA}/x86_64-conda-linux-gnu-${name}`, `${app.scratch}/${name}-16`);
      app.env.PATH += `:${way === 'links' ? app.scratch : CONDA}`;
      const { result } = await app.optimizes();
      expect(result).toMatchObject({ match: 1, verified: true });
      const described = await app.sh(`readelf -dV -p .comment ${OUT}/app`);
      expect(described).toMatch(/GCC: .* 16\./);
      expect(described).not.toMatch(/PATH|GLIBCXX_3\.4\.3[1-9]|CXXABI_1\.3\.1[4-9]/);
      expect((await app.start(app.path(`${OUT}/app`), ['throw']).done).stderr).toMatch(
        /terminate.*runtime_error/,
      );
    },
  );

  test('GCC 16 may not deliver an archive that the older C++ library cannot serve', async () => {
    needs('gcc');
    const build = 'g++ -O2 -c main.cc && ar rcs libmain.a main.o && g++ libmain.a -o app';
    const app = building(
      build,
      'compiler = "gcc-16"',
      { 'main.cc': THROWING },
      { top: 'artifacts = ["libmain.a"]' },
    );
    app.env.PATH += `:${CONDA}`;
    expect((await app.fails('needs-raised', 'run', '--no-measure')).message).toContain(
      '__cxa_call_terminate',
    );
  });

  test("Clang 22 takes the place of Clang 14, and of its archiver in the build's own LTO", async () => {
    const build =
      'clang-14 -O2 -flto -c main.c work.c && llvm-ar-14 rcs libwork.a work.o && clang-14 -flto -fuse-ld=lld main.o libwork.a -o app';
    const app = building(build, 'compiler = "clang-22"', C_PROGRAM);
    expect((await app.optimizes()).result.match).toBe(1);
    expect(app.read(`${OUT}/app`).match(/clang version \d+/g)).toEqual(['clang version 22']);
  });

  test.each([
    ['-Wl,-rpath,/opt/compiler/lib', 'the RPATH /opt/compiler/lib'],
    ['-Wl,--no-as-needed -lz', 'libz.so.1'],
    ['$SCRATCH/newer.o', 'GLIBC_2.36 in place of GLIBC_2.34'],
  ])('that links with %s is refused', async (words, reason) => {
    const app = building('gcc -O2 main.c work.c -o app', 'compiler = "gcc-11"', {
      ...C_PROGRAM,
      'bin/gcc-11': `#!/bin/sh\ncase " $* " in *" -o app"*) case " $* " in *" -c "*) ;; *) set -- "$@" ${words} ;; esac ;; esac\nexec /usr/bin/gcc-11 "$@"\n`,
    });
    await app.sh(
      'echo "int arc4random(); int newer() { return arc4random(); }" | gcc -xc -c - -o $SCRATCH/newer.o',
    );
    app.env.PATH = `${app.path('bin')}:${app.env.PATH}`;
    expect((await app.fails('needs-raised', 'run', '--no-measure')).message).toContain(reason);
  });
});

test('LDC follows the level, and inlines across objects with LTO', async () => {
  const app = building(
    'ldc2 -O2 -c main.d && ldc2 -O2 -c work.d && ldc2 main.o work.o -of=app',
    'level = 3\nlto = "thin"',
    {
      'work.d': `${D_WORK} extern (C) uint helper(uint n) { return n ^ 5; }`,
      'main.d': `import core.stdc.stdio;
extern (C) uint d_work(uint); extern (C) uint helper(uint);
void main() { uint sum; foreach (n; 0 .. 20000) sum += d_work(helper(n)); printf("%u\\n", sum); }`,
    },
  );
  expect((await app.optimizes()).result.match).toBe(1);
  expect(await app.sh(`objdump -d ${OUT}/app`)).not.toMatch(/call.*<helper>/);
  expect((await app.pgokit('explain', 'work.d')).stdout).toContain('added by the recipe: -O3');
});

describe('a search is offered', () => {
  function within(app, work) {
    vi.stubEnv('XDG_CACHE_HOME', CACHE);
    return operate('tune', { cwd: app.root, env: app.env }, async (context, result) => {
      result.offered = await work(context);
    });
  }

  async function extras(context) {
    const builder = await CopyBuilder.open(context);
    const baseline = await builder.build(context, { purpose: 'baseline' });
    const reference = await makeReference(context, builder, baseline);
    const plan = await planSearch(context, reference, {
      allowed: context.config.tune.allow,
      given: [],
      finalists: [],
    });
    const leader = { profile: { recipe: {}, counts: {}, units: [] }, build: baseline };
    const [{ offers }] = (await plan.spaceFor(leader, async () => undefined)).branches;
    // The other ingredients under `allow` depend on the machine.
    return ['allocator', 'bind_locally', 'static_cxx', 'fold_libraries'].flatMap(
      (key) => offers[key]?.values.map((value) => ({ [key]: value })) ?? [],
    );
  }

  test('the allocators and the static C++ library for a program', async () => {
    const app = building(
      'g++ -O2 main.cc -o app',
      '',
      { 'main.cc': THROWING },
      { top: 'tune.change_compiler = false' },
    );
    expect((await within(app, extras)).offered).toEqual([
      { allocator: 'mimalloc' },
      { allocator: 'jemalloc' },
      { static_cxx: true },
    ]);
  });

  test('folding where a delivered program needs a library of the build', async () => {
    const build = 'gcc -O2 -shared -fPIC work.c -o libwork.so && gcc -O2 main.c ./libwork.so -o app';
    const app = building(build, '', C_PROGRAM, { top: 'tune.change_compiler = false' });
    expect((await within(app, extras)).offered).toContainEqual({ fold_libraries: true });
  });

  test('no allocator where only a library is delivered, and is told why', async () => {
    const build = 'gcc -O2 -shared -fPIC work.c -o libwork.so && gcc -O2 main.c ./libwork.so -o app';
    const top = 'artifacts = ["libwork.so"]\ntune = { allow = ["allocator"], change_compiler = false }';
    const { offered, diagnostics } = await within(building(build, '', C_PROGRAM, { top }), extras);
    expect(offered).toEqual([{ bind_locally: 'inline' }, { bind_locally: true }]);
    expect(diagnostics.map(({ message }) => message)).toEqual([
      expect.stringMatching(/allocator.*no Linux program/),
    ]);
  });

  test('each other version of both compilers, the newest first', async () => {
    needs('gcc');
    const app = project(C_PROGRAM, { env: { PATH: `/usr/bin:${TOOLS}/gcc/bin` } });
    const { offered } = await within(app, async (context) => {
      const own = await context.toolchains.find('gcc', app.root);
      const target = { arch: 'x86_64', os: 'linux', msvc: false };
      return (await otherCompilers(context, own, target, false)).map(({ name }) => name);
    });
    expect(offered.slice(0, 2).sort()).toEqual(['clang-22', 'gcc-16']);
    expect(offered).toContain('clang-14');
    expect(offered.at(-1)).toBe('gcc-11');
    expect(offered).not.toContain('gcc-12');
  });
});

test.each([
  ['a plug-in of the delivered program', 'host(1)', true],
  ['a library that can do without it', '1', false],
])('whether %s may need the glibc that the program needs', async (_, value, isAccepted) => {
  const app = project({
    'main.c': mainWith('printf("%d\\n", copy());', 'int copy(void);\nint host(int n) { return n; }'),
    // With the recipe, this calls a function of glibc 2.16.
    'copy.c': `#include <sys/auxv.h>\nint host(int);
int copy(void) {\n#ifdef __SSE4_2__\ngetauxval(AT_PAGESZ);\n#endif\nreturn ${value}; }`,
    'pgokit.toml': `build = "gcc -O2 -shared -fPIC copy.c -o libcopy.so && gcc -O2 main.c ./libcopy.so -o app"
[[train]]\nrun = "./app"\n[recipe]\ncpu = "x86-64-v2"`,
  });
  if (isAccepted) {
    await app.optimizes();
    expect(await app.sh(`readelf -V ${OUT}/libcopy.so`)).toContain('GLIBC_2.16');
  } else expect((await app.fails('needs-raised', 'run', '--no-measure')).message).toContain('GLIBC_2.16');
});
