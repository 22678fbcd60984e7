// A project's own shared libraries, folded into its programs. Each test looks at the programs that were built.
import { expect, test } from 'vitest';
import { exercise, hotFunction, mainWith } from './support/programs.js';
import { OUT, project } from './support/project.js';

const folding = (build, files, { run = './app', top = '', recipe = '' } = {}) =>
  project({
    'pgokit.toml': `build = ${JSON.stringify(build)}\n${top}\n[[train]]\nrun = "${run}"
[recipe]\nfold_libraries = true\n${recipe}\n`,
    ...files,
  });

const libraries = async (app, file) => (await app.sh(`readelf -d ${file}`)).match(/(?<=NEEDED.*\[).*(?=\])/g);

const LAYERED = {
  'work.c': `${hotFunction()}#include <math.h>\nunsigned stride;
__attribute__((constructor)) static void start(void) { volatile double one = 1; stride = 10 * cos(one); }\n`,
  'outer.c': `extern unsigned stride, work(unsigned);\nunsigned outer(unsigned n) { return work(n) + stride; }\n`,
  'main.c': mainWith(exercise('outer'), 'unsigned outer(unsigned);'),
};

test.each([
  ['gcc', 'full', ''],
  ['clang-22', 'thin', 'allocator = "jemalloc"'],
])("CMake's libraries go into the program, and %s inlines across them", async (cc, lto, more) => {
  const app = folding(
    `cmake -B b -DCMAKE_C_COMPILER=${cc} -DCMAKE_BUILD_TYPE=Release && cmake --build b`,
    {
      ...LAYERED,
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.13)\nproject(app C)
add_library(work SHARED work.c)\nset_target_properties(work PROPERTIES VERSION 1.2 SOVERSION 1)
target_link_libraries(work PRIVATE m)\nadd_library(outer SHARED outer.c)\ntarget_link_libraries(outer PRIVATE work)
add_executable(app main.c)\ntarget_link_libraries(app outer)\n`,
    },
    { run: 'b/app', recipe: `lto = "${lto}"\n${more}` },
  );
  expect((await app.optimizes()).result).toMatchObject({ match: 1, verified: true });
  expect((await libraries(app, `${OUT}/b/app`)).sort()).toEqual(['libc.so.6', 'libm.so.6']);
  expect(await app.sh(`objdump -d --disassemble=main ${OUT}/b/app`)).toMatch(/call.*<work>/);
  expect(await app.sh(`nm -D ${OUT}/b/libouter.so`)).toContain('T outer');
  expect(app.diagnostic('artifact-not-run').message).toContain('libouter.so');
  if (cc !== 'gcc') return;

  // The link is cached, and the workload shows whether the program has the library's new code.
  app.edit('outer.c', '+ stride', '- stride');
  expect((await app.optimizes()).result.verified).toBe(true);
});

test("libtool's program is folded, also where it is linked again as it is installed", async () => {
  const build = `autoreconf -i && ./configure --disable-static --disable-fast-install --prefix=/opt/app && make`;
  const app = folding(
    build,
    {
      ...LAYERED,
      'configure.ac': `AC_INIT([app], [1])\nAM_INIT_AUTOMAKE([foreign no-dependencies])\nLT_INIT\nAC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n`,
      'Makefile.am': `lib_LTLIBRARIES = libwork.la libouter.la\nbin_PROGRAMS = app\napp_SOURCES = main.c\napp_LDADD = libouter.la
libwork_la_SOURCES = work.c\nlibwork_la_LIBADD = -lm\nlibouter_la_SOURCES = outer.c\nlibouter_la_LIBADD = libwork.la
libouter_la_LDFLAGS = -export-symbols-regex '^outer'\n`,
    },
    { top: 'package = "make install DESTDIR=$PGOKIT_OUT/stage"' },
  );
  expect((await app.optimizes()).result).toMatchObject({ match: 1, verified: true });
  expect(await app.sh(`readelf -d ${OUT}/stage/opt/app/bin/app`)).toContain('[/opt/app/lib]');
  expect((await libraries(app, `${OUT}/stage/opt/app/bin/app`)).sort()).toEqual(['libc.so.6', 'libm.so.6']);
});

test("C++ keeps one copy of an inline variable, its exceptions, and the library's constructors first", async () => {
  const build = `g++ -O2 -fPIC -shared part.cc -o libpart.so && g++ -O2 main.cc ./libpart.so -o app`;
  const app = folding(build, {
    'part.h': `#include <iostream>\n#include <string>\nextern std::string name;\nvoid fail();
inline int &calls() { static int count; return count; }\n`,
    'part.cc': `#include "part.h"\nstd::string name(20, 'x');\nvoid fail() { calls()++; throw name; }\n`,
    'main.cc': `#include "part.h"\nstd::string copy = name;
int main() { try { fail(); } catch (std::string &text) { std::cout << (text == copy) << ++calls(); } }\n`,
  });
  await app.optimizes();
  expect(await libraries(app, `${OUT}/app`)).not.toContain('./libpart.so');
  expect(await app.sh(`${OUT}/app`)).toBe('12');
});

const START = (priority = '') =>
  `__attribute__((constructor${priority})) static void start(void) { puts("start"); }`;
const WEAK_HOOK = '__attribute__((weak)) int _Z4hookv(void) { return __LINE__; }';
const HIDDEN = '__attribute__((visibility("hidden")))';

/** Each is a library and a program that calls its `part`, and the reason why they stay apart. */
const APART = {
  opens: { main: 'void *dlopen(), *(*volatile opener)() = dlopen;', why: 'calls dlopen' },
  init: { part: 'void first(void) {}', shared: '-Wl,-init,first', why: 'option -init' },
  wraps: { link: '-Wl,--wrap=abort', why: 'option --wrap=abort' },
  gone: { between: 'rm gone.o', why: 'gone or have changed' },
  changed: { between: 'gcc -O1 -fPIC -c changed.c', why: 'gone or have changed' },
  weak: { part: 'int level = 1;', main: '__attribute__((weak)) int level = 2;', why: 'the same by level' },
  mangled: { part: WEAK_HOOK, main: WEAK_HOOK, why: 'the same by hook' },
  hides: {
    part: `${HIDDEN} int rand(void) { return 4; }`,
    main: 'int (*volatile dice)(void) = rand;',
    why: 'the same by rand',
  },
  early: { part: START(), main: START('(200)'), why: 'might run in another order' },
  hardened: { shared: '-Wl,-z,now', link: '-Wl,-z,lazy', why: 'would lose binding at start-up' },
  twice: {
    between: 'ld -shared empty.o ./libtwice.so -o libother.so',
    link: '-Wl,--no-as-needed ./libother.so',
    why: 'still be loaded',
  },
  unexported: {
    between: 'ld -shared user.o -o libuser.so',
    link: '-Wl,--no-as-needed ./libuser.so -Wl,--version-script=local.map,--allow-shlib-undefined',
    why: 'another definition of part|the link fails',
  },
};

test('a program keeps its library wherever it could behave differently', async () => {
  const cases = Object.entries({
    ...APART,
    app: { between: 'ld -shared user.o -o libuser.so', link: '-Wl,--no-as-needed ./libuser.so' },
  });
  const build = cases.flatMap(([name, { shared = '', between = 'true', link = '' }]) => [
    `gcc -O2 -fPIC -c ${name}.c && gcc -shared ${name}.o ${shared} -o lib${name}.so && ${between}`,
    `gcc -O2 ${name}-main.c ./lib${name}.so ${link} -o ${name}`,
  ]);
  const sources = cases.flatMap(([name, { part = '', main = '' }]) => [
    [`${name}.c`, `#include <stdio.h>\n${part}\nint part(void) { return 7; }\n`],
    [`${name}-main.c`, mainWith('printf("%d\\n", part());', `int part(void);\n${main}`)],
  ]);
  const app = folding(['as empty.s -o empty.o && as user.s -o user.o', ...build].join(' && '), {
    ...Object.fromEntries(sources),
    'empty.s': '.section .note.GNU-stack\n',
    'user.s': '.data\n.quad part\n.section .note.GNU-stack\n',
    'local.map': '{ local: part; };\n',
  });
  const { result } = await app.optimizes();
  const notes = result.diagnostics.flatMap(({ id, message }) =>
    id === 'ingredient-left-out' ? message : [],
  );
  for (const [name, { why }] of Object.entries(APART)) {
    expect(
      notes.find((note) => note.includes(`: ${name}, because`)),
      name,
    ).toMatch(new RegExp(why));
    expect(await libraries(app, `${OUT}/${name}`)).toContain(`./lib${name}.so`);
  }
  // Its other library takes `part` from the program now.
  expect(await libraries(app, `${OUT}/app`)).toEqual(['./libuser.so', 'libc.so.6']);
  expect(await app.sh(`nm -D ${OUT}/app`)).toContain('T part');
});
