// The ingredients that reach the time in the C and C++ libraries: the code in runtime/, and then recipes that have it.
import fs from 'node:fs';
import path from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FAST_CALLS, FAST_PATHS } from '../src/ingredients/library-time.ts';
import { castsInRandomHierarchy } from './support/class-hierarchy.js';
import { OUT, project, REPOSITORY, CACHE } from './support/project.js';

const RUNTIME = path.join(REPOSITORY, 'runtime');
const SOURCES = path.join(REPOSITORY, 'test/against-glibc');
const macros = (prefix, table) => Object.keys(table).map((name) => `-D${prefix}${name.toUpperCase()}`);
const WITH_PATHS = `-isystem ${RUNTIME}/fast-paths ${macros('__PGOKIT_FAST_', FAST_PATHS).join(' ')}`;
const WRAPPED_CALLS = ['fmod', 'strtod', ...FAST_CALLS.printf];
const WITH_TEMPLATES = `-isystem ${RUNTIME}/cxx-templates`;

/** Builds a program of against-glibc/, and runs it where the locale de_DE has a decimal comma and letters above 127. */
async function agreesWithGlibc(build) {
  const [app, locales] = [project(), path.join(CACHE, 'locales')];
  if (!fs.existsSync(`${locales}/de_DE/LC_IDENTIFICATION`))
    await app.sh(`mkdir -p ${locales} && localedef -i de_DE -f ISO-8859-1 ${locales}/de_DE`);
  const { seed } = fc.readConfigureGlobal();
  expect(await app.sh(`${build} -o check && LOCPATH=${locales} ./check ${seed}`)).toBe('same\n');
}

describe('against glibc', () => {
  test.each(['gcc -D_GNU_SOURCE', 'clang-22 -D_GNU_SOURCE', 'g++ -x c++'])('the fast paths under %s', (cc) =>
    agreesWithGlibc(`${cc} -O2 ${WITH_PATHS} ${SOURCES}/fast-paths.c`),
  );

  test('the fast calls', () => {
    const wraps = WRAPPED_CALLS.map((name) => `-Wl,--wrap=${name}`);
    return agreesWithGlibc(`gcc -O2 -fno-builtin ${macros('', FAST_CALLS).join(' ')} -c ${RUNTIME}/fast-calls.c &&
      gcc -O1 -w -fno-builtin -frounding-math -D_GNU_SOURCE ${SOURCES}/fast-calls.c fast-calls.o ${wraps.join(' ')} -lm`);
  });
});

describe('the headers', () => {
  const CALLS = {
    strcmp: 'strcmp(a, b)',
    strncmp: 'strncmp(a, b, n)',
    memcmp: 'memcmp(a, b, n)',
    memcpy: '*(char *)memcpy(a, b, n)',
    getc: 'getc(f)',
    putc: 'putc(*a, f)',
    fwrite: '(int)fwrite(a, 1, n, f)',
    isalpha: 'isalpha(*a)',
  };
  const CALLING = `#include <ctype.h>\n#include <stdio.h>\n#include <string.h>
${Object.entries(CALLS)
  .map(([name, call]) => `int use_${name}(char *a, char *b, size_t n, FILE *f) { return ${call}; }\n`)
  .join('')}`;

  /** The calls whose code the fast paths change. */
  async function changedBy(compile) {
    const app = project({ 'calls.c': CALLING });
    const functionsWith = async (flags) =>
      (await app.sh(`${compile} ${flags} -fno-asynchronous-unwind-tables -S calls.c -o -`))
        .replace(/\.L\w+|#.*/g, '')
        .split(/^\w*use_\w+:/m)
        .slice(1)
        .map((code) => code.split('.size')[0]);
    const [plain, fast] = [await functionsWith(''), await functionsWith(WITH_PATHS)];
    return Object.keys(CALLS)
      .filter((_, at) => plain[at] !== fast[at])
      .join(' ');
  }

  test.each([
    ['gcc -O2', 'strcmp strncmp memcmp memcpy getc putc fwrite'],
    ['clang-14 -O2', 'strcmp strncmp memcmp memcpy getc putc fwrite'],
    ['clang-22 -O2 -x c++', 'strcmp strncmp memcmp memcpy getc putc fwrite'],
    ['g++ -O2 -include cstddef', 'strcmp strncmp memcmp memcpy getc putc fwrite isalpha'],
    ['gcc -O2 -D_FORTIFY_SOURCE=2', 'strcmp strncmp memcmp getc putc fwrite'],
    ['gcc -O2 -fPIC -Dstrcmp=own_strcmp', 'memcmp memcpy'],
    ['gcc -Os', ''],
    ['aarch64-linux-gnu-gcc -O2', ''],
  ])('under %s change these calls: %s', async (compile, expected) => {
    expect(await changedBy(compile)).toBe(expected);
  });

  const STRICT =
    '-O2 -Wall -Wextra -pedantic -Wshadow -Wconversion -Wundef -Wcast-qual -Wredundant-decls -Werror';

  test('add no warning, and leave feature-test macros to the program', async () => {
    const app = project({
      'old.c': `#define _POSIX_C_SOURCE 1\n#include <ctype.h>\n#include <stdio.h>\n#include <string.h>
extern int getline, strdup;
int first(const char *from, size_t size) {
  char small[3], unset[40];
  memcpy(small, from, size);
  return small[0] + (int)fwrite(small, 1, size, stdout) + memcmp(memmove(unset, from, size), "", size) + strcmp(from, "");
}\n`,
      'any.cc': `#include <sstream>\n#include <cstring>
#if __cplusplus >= 201703L
static_assert(std::string_view("ab") < std::string_view("b"));
#endif
bool same(std::string a, const char *b) { std::ostringstream out; out << b; return a.append(b) == out.str(); }
std::string quoted(const char *text) { return "'" + std::string(text); }\n`,
    });
    await app.sh(`for cc in gcc clang-22; do $cc -ansi ${STRICT} ${WITH_PATHS} -c old.c; done
      for cc in 'g++ -std=c++98' 'g++ -std=c++17' 'clang++-22 -std=c++20'; do $cc ${STRICT} -O3 ${WITH_PATHS} ${WITH_TEMPLATES} -c any.cc; done`);
  });
});

const building = (build, recipe, files) =>
  project({
    'pgokit.toml': `build = ${JSON.stringify(build)}\n[[train]]\nrun = "./app"\n[recipe]\n${recipe}\n`,
    ...files,
  });

describe('cxx_templates', () => {
  const STRINGS = {
    'part.cc': `#include <sstream>
#include <stdexcept>
extern "C" void extend(std::string &text, std::ostream &out) {
  std::istringstream in("2.5 word");
  double number; std::string word;
  in >> number >> word;
  text.append(word).append(word).append(word).append(word);
  out << number << ' ' << (dynamic_cast<std::ostringstream *>(&out) != 0) << ' ';
  text.insert(999, word);
}`,
    'part.map': '{ global: extend; local: *; };',
    'main.cc': `#include <iostream>
#include <sstream>
extern "C" void extend(std::string &, std::ostream &);
int main() {
  std::string text; std::ostringstream out;
  try { extend(text, out); } catch (std::out_of_range &) { std::cout << out.str() << text.append("!") << std::endl; }
}`,
  };
  const OUTPUT = '2.5 1 wordwordwordword!\n';
  const library = (cxx) => `${cxx} -O2 -shared -fPIC part.cc -Wl,--version-script=part.map -o libpart.so`;
  const program = (cxx) => `${cxx} -O2 main.cc -L. -lpart -Wl,-rpath,'$ORIGIN' -o app`;

  test('a library that hides its copies still shares strings, streams and facets with a plain program', async () => {
    const app = building(`${library('g++')} && ${program('g++')}`, 'cxx_templates = true', STRINGS);
    expect((await app.optimizes()).result).toMatchObject({ match: 1, verified: true });
    expect(await app.sh(`nm -DCu ${OUT}/libpart.so`)).not.toMatch(/::_M_append|::_M_insert<double>/);
    expect(await app.sh(`nm -C --defined-only ${OUT}/libpart.so`)).not.toMatch(/::id$/m);
    expect(await app.sh(`cp ${OUT}/libpart.so . && ${program('g++')} && ./app`)).toBe(OUTPUT);
  });

  test("so does one with libc++'s strings", async () => {
    const [app, cxx] = [project(STRINGS), 'clang++-22 -stdlib=libc++'];
    expect(await app.sh(`${library(`${cxx} ${WITH_TEMPLATES}`)} && ${program(cxx)} && ./app`)).toBe(OUTPUT);
    expect(await app.sh('nm -DCu app')).toContain('::append');
    expect(await app.sh('nm -DCu libpart.so')).not.toContain('::append');
  });

  test.each([
    ['-fno-exceptions', ['ostream']],
    ['-fno-rtti', ['ostream']],
    ['-D_GLIBCXX_USE_CXX11_ABI=0', ['string', 'ostream']],
  ])('under %s, the library still provides %s', async (flag, provided) => {
    const expanded = await project().sh(
      `echo '#include <ostream>' | g++ ${flag} ${WITH_TEMPLATES} -x c++ -E -P - | grep 'extern template'`,
    );
    const isProvided = (name) => expanded.includes(`class basic_${name}<char>`);
    expect(['string', 'ostream'].filter(isProvided)).toEqual(provided);
  });

  test.each(['g++ -std=c++11 -pedantic', 'clang++-22'])(
    'under %s -fno-exceptions, a string still shrinks',
    async (cxx) => {
      const app = project({
        'main.cc': `#include <cstdio>
#include <string>
int main() { std::string text(99999, 'x'); text.resize(100); text.shrink_to_fit(); printf("%zu", text.capacity()); }`,
      });
      expect(await app.sh(`${cxx} -O2 -Werror -fno-exceptions ${WITH_TEMPLATES} main.cc && ./a.out`)).toBe(
        '100',
      );
    },
  );
});

describe('cached_casts', () => {
  test.each(['g++', 'clang++-22 -stdlib=libc++ -fuse-ld=lld'])(
    "every cast in a seeded hierarchy gives what %s's library gives, also during construction",
    async (cxx) => {
      const app = project({ 'casts.cc': castsInRandomHierarchy(fc.readConfigureGlobal().seed) });
      const build = `gcc -O2 -fPIC -c ${RUNTIME}/cached-casts.c && ${cxx} -w casts.cc cached-casts.o -Wl,--wrap=__dynamic_cast`;
      const [casts, wrong] = (await app.sh(`${build} -o check && ./check`)).split(' ').map(Number);
      expect(casts).toBeGreaterThan(1000);
      expect(wrong).toBe(0);
    },
  );
});

test('a C++ program asks its libraries once for a cast and never for a locked flush, and a C program does without the cache', async () => {
  const app = building(
    'g++ -O2 main.cc -o app && gcc -O2 plain.c -o plain',
    'cached_casts = true\nfast_calls = ["fflush"]',
    {
      'main.cc': `#include <iostream>
struct Shape { virtual ~Shape() {} }; struct Circle : Shape {};
Shape *volatile shape = new Circle;
int main() { for (int n = 0; n < 3; n++) std::cout << (dynamic_cast<Circle *>(shape) != 0) << std::flush; }`,
      'plain.c': 'int main(void) {}',
      'count.c': `#include <unistd.h>
void *__dynamic_cast(void *object, void *from, char **to) { if (to[1][0] == '6') write(1, "cast ", 5); return object; }
int fflush(void *stream) { return write(1, "flush ", 6) < 0; }`,
    },
  );
  await app.optimizes();
  expect(app.diagnostic('ingredient-left-out').message).toContain('plain, because it has no dynamic_cast');
  expect(await app.sh(`gcc -w -shared -fPIC count.c -o count.so && LD_PRELOAD=./count.so ${OUT}/app`)).toBe(
    'cast 111',
  );
});

describe('direct_new', () => {
  const ALLOCATING = `#include <cstdio>
#include <new>
#include <string>
char *volatile block;
int main(int count, char **) {
  delete (block = new char);
  std::set_new_handler([] { printf("handled "), std::set_new_handler(nullptr); });
  try { block = new char[(1ul << 62) + count]; } catch (std::bad_alloc &) { printf("refused "); }
  delete[] (block = new (std::nothrow) char[count - 1]);
  printf("%d %zu\\n", block != nullptr, std::string(99, 'x').append(999, 'y').size());
}`;
  const OWN_NEW = `#include <cstdio>
#include <cstdlib>
#ifdef WEAK
__attribute__((weak))
#endif
void *operator new(size_t size) { printf("own "); return malloc(size); }`;

  test.each(['g++', 'clang++-22 -flto=thin -fuse-ld=lld'])(
    'under %s takes every allocation from libstdc++, and fails as that does',
    async (cxx) => {
      const files = { 'main.cc': ALLOCATING, 'own.cc': OWN_NEW };
      const app = building(`${cxx} -O2 main.cc -o app`, 'direct_new = true', files);
      await app.optimizes();
      expect(await app.sh(`${OUT}/app`)).toBe('handled refused 1 1098\n');
      // Only the allocation that fails reaches a library.
      expect(await app.sh(`g++ -shared -fPIC own.cc -o own.so && LD_PRELOAD=./own.so ${OUT}/app`)).toBe(
        'own 1 1098\n',
      );
    },
  );

  test('needs no newer libstdc++ than the first', async () => {
    const source =
      '#include <vector>\nint main(int count, char **) { return std::vector<int>(count).back(); }';
    const app = building('g++ -O1 -fno-builtin -std=c++11 main.cc -o app', 'direct_new = true', {
      'main.cc': source,
    });
    await app.optimizes();
    expect(await app.sh(`nm -D --defined-only ${OUT}/app`)).toContain('_Znwm');
  });

  test('stays out of a program with another operator new, and of one with no C++ library', async () => {
    const build = [
      'g++ -O2 -c own.cc && ar rc libnew.a own.o && g++ -O2 main.cc -fuse-ld=mold -L. -lnew -o archived',
      'g++ -O2 -DWEAK main.cc own.cc -o defines',
      'g++ -O2 -shared -fPIC own.cc -Wl,--default-symver -o libown.so',
      "g++ -O2 main.cc -L. -Wl,--as-needed,-lown,-rpath,'$ORIGIN' -o links",
      'g++ -O2 main.cc wrap.cc -Wl,--wrap=malloc -o wraps',
      'g++ -O2 plain.cc -Wl,--as-needed -o plain && g++ -O2 main.cc -o app',
    ];
    const files = {
      'main.cc': ALLOCATING,
      'own.cc': OWN_NEW,
      'plain.cc': 'int main() {}',
      'wrap.cc':
        'extern "C" void *__real_malloc(long), *__wrap_malloc(long); void *__wrap_malloc(long size) { return __real_malloc(size); }',
    };
    const app = building(build.join(' && '), 'direct_new = true', files);
    const { result } = await app.optimizes();
    const notes = result.diagnostics.filter(({ id }) => id === 'ingredient-left-out');
    expect(notes.map(({ message }) => message.replace('Linked without direct new: ', '')).sort()).toEqual([
      'archived, defines, links, because it brings an operator new or delete of its own.',
      'plain, because it does not load libstdc++.',
      "wraps, because its link wraps malloc or free, which libstdc++'s calls go past.",
    ]);
    expect(await app.sh(`cd ${OUT}; ./archived; ./defines; ./links`)).toMatch(/^(own .*\n){3}$/);
  });
});

const PROGRAM = `#include <malloc.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
void *volatile blocks[20];
int main(int count, char **words) {
  for (int at = 0; at < 20; at++) blocks[at] = malloc(24);
  for (int at = 0; at < 20; at++) free(blocks[at]);
  if (count > 1) printf("%s %s ", mallinfo2().smblks ? "fastbins" : "none", mallinfo2().arena > 4000000 ? "padded" : "tight");
  printf("%d %g\\n", strcmp(words[0], "x") < 0, fmod(strtod("7.5", 0), count + 1));
}`;
const OWN_STRCMP =
  '__attribute__((visibility("hidden"))) int strcmp(const char *a, const char *b) { return 1; }';

test("a program has all three of glibc's ingredients, also from a saved profile, and they yield to the user", async () => {
  const link = 'gcc -O2 main.c -lm';
  const build = `${link} -o app && ${link} tunes.c -o tunes && ${link} own.c -o own && ${link} -fno-builtin-strcmp -o literal`;
  const app = building(
    build,
    'fast_paths = ["strcmp"]\nfast_calls = ["fmod", "printf", "strtod"]\nmalloc_settings = ["no_fastbins", "padding"]',
    {
      'main.c': PROGRAM,
      'tunes.c':
        '#include <malloc.h>\n__attribute__((constructor)) static void tune(void) { mallopt(M_ARENA_MAX, 1); }',
      'own.c': 'double strtod(const char *text, char **end) { return 1; }',
    },
  );
  await app.optimizes('--save-profile', '../saved');
  const leftOut = app.result().diagnostics.filter(({ id }) => id === 'ingredient-left-out');
  expect(leftOut.map(({ message }) => message).join()).toMatch(
    /own, because it does not get strtod.*tunes, because it calls mallopt/,
  );
  expect(
    await app.sh(`cd ${OUT}; ./app 1; ./tunes 1; ./own 1; MALLOC_PERTURB_=1 ./app 1
    GLIBC_TUNABLES=glibc.malloc.arena_max=1 ./app 1; GLIBC_TUNABLES=glibc.rtld.nns=2 ./app 1`),
  ).toBe(
    'none padded 1 1.5\nfastbins tight 1 1.5\nnone padded 1 1\nfastbins tight 1 1.5\nfastbins tight 1 1.5\nnone padded 1 1.5\n',
  );

  const other = app.checkout('other').write({
    'pgokit.toml': '',
    'trap.c': '#include <unistd.h>\nint strcmp() { _exit(0); }\ndouble fmod() { _exit(0); }',
  });
  await other.pgokit('optimize', '--profile', '../saved', '--', build);
  const trapped = (name) =>
    other.sh(`gcc -w -shared -fPIC trap.c -o trap.so && LD_PRELOAD=./trap.so ./${name} 1`);
  expect([await trapped('app'), await trapped('literal')]).toEqual(['none padded 1 1.5\n', '']);
});

test.each([
  ['gcc -s', 'fast_paths = ["memcmp", "strcmp"]', 'does not get strcmp'],
  ['clang-22 -flto -fuse-ld=lld', 'fast_paths = ["strcmp"]', 'does not get strcmp'],
  ['gcc -fno-builtin', 'fast_calls = ["fmod"]', '-fno-builtin'],
])('a program of %s with its own strcmp is refused %s', async (cc, recipe, why) => {
  const app = building(`${cc} -O2 main.c own.c -lm -o app`, recipe, {
    'main.c': PROGRAM,
    'own.c': OWN_STRCMP,
  });
  expect((await app.fails('bad-recipe', 'run', '--no-measure')).message).toContain(why);
});

test('a delivered archive and a sanitized file get no fast paths', async () => {
  const build = `gcc -O2 -c main.c && gcc -O2 -c part.c && ar rc libpart.a part.o && gcc -O2 -fsanitize=undefined -c checked.c &&
    gcc main.o libpart.a checked.o -fsanitize=undefined -lm -o app`;
  const app = building(build, 'fast_paths = ["strcmp"]', {
    'main.c': PROGRAM,
    'part.c': 'int part;',
    'checked.c': 'int checked;',
  });
  await app.edit('pgokit.toml', '[[train]]', 'artifacts = ["app", "libpart.a"]\n[[train]]').optimizes();
  const hasThem = async (file) => (await app.pgokit('explain', file)).stdout.includes('__PGOKIT_FAST_STRCMP');
  expect([await hasThem('main.c'), await hasThem('part.c'), await hasThem('checked.c')]).toEqual([
    true,
    false,
    false,
  ]);
});
