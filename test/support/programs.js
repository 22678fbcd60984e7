// Small programs that tests build.

/** A C function with a lopsided branch, an indirect call to a static function, and a copy of unknown size. */
export const hotFunction = (name = 'work', qualifier = '') => `#include <string.h>
static unsigned ${name}_up(unsigned x) { return x + 11; }
static unsigned ${name}_down(unsigned x) { return x - 5; }
static unsigned (*volatile ${name}_moves[2])(unsigned) = {${name}_up, ${name}_down};
#ifdef __cplusplus
extern "C"
#endif
${qualifier} __attribute__((noinline)) unsigned ${name}(unsigned seed) {
  static const unsigned char digits[48] = {3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8, 9, 7, 9, 3, 2, 3, 8, 4, 6, 2, 6, 4};
  unsigned char buffer[48];
  unsigned length = seed % 47, total = seed;
  memcpy(buffer, digits, length);
  for (unsigned at = 0; at < length; at++) {
    if (buffer[at] == 7) total = ${name}_moves[seed % 64 == 0](total);
    else total += buffer[at];
  }
  return total;
}
`;

/** C statements that call a hot function and print its sum. */
export const exercise = (name = 'work', count = '20000') =>
  `{ unsigned sum = 0; for (unsigned n = 0; n < ${count}; n++) sum += ${name}(n); printf("%u\\n", sum); fflush(stdout); }`;

/** A C file with these statements as its `main`. */
export const mainWith = (body, declarations = '') => `#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
unsigned work(unsigned);
${declarations}
int main(int count, char **words) {
  (void)count, (void)words;
  ${body}
  return 0;
}
`;

export const C_PROGRAM = { 'main.c': mainWith(exercise()), 'work.c': hotFunction() };

/** An edit to `hotFunction` that changes its control flow. */
export const NEW_BRANCH = [
  '  return total;',
  '  while (total > 4000000000u && seed > 3) total /= seed;\n  return total;',
];

/** One command that makes `app` and `app.map`. */
export const compileAll = (compiler, extra = '') =>
  `${compiler} -O2 -ffunction-sections main.c work.c -o app -Wl,-Map=app.map ${extra}`;

export const makefile = (compiler) => `CC = ${compiler}
CFLAGS = -O2 -ffunction-sections -Wall -Werror
app: main.o libwork.a ; $(CC) -o $@ $^ -Wl,-Map=app.map
libwork.a: work.o ; ar rcs $@ $^
clean: ; rm -f app *.o *.a
`;

/** A pgokit.toml that delivers `app` and `app.map`. `train` is the body of its one [[train]]. */
export const config = (build, train = 'run = "./app"', top = '') =>
  `build = ${JSON.stringify(build)}\nartifacts = ["app", "app.map"]\n${top}\n[[train]]\n${train}\n`;

export const RUST_WORK = `#[no_mangle]
#[inline(never)]
pub extern "C" fn rust_work(seed: u32) -> u32 {
    let mut total = seed;
    for at in 0..seed % 47 {
        total = if total % 9 == 0 { total / 9 + at } else { total.wrapping_mul(5) };
    }
    total
}
`;

export const D_WORK = `pragma(inline, false) extern (C) uint d_work(uint seed)
{
    uint total = seed;
    foreach (at; 0 .. seed % 47)
    {
        assert(total != 987_654_321);
        if (total % 9 == 0) total = total / 9 + at;
        else total *= 5;
    }
    return total;
}
`;

/** A bench whose score doubles under GCC's LTO and is otherwise constant, so that a search needs no timing. */
export const SCORES_LTO = `[[bench]]
run = "./app; grep -q ltrans app.map && echo score 200 || echo score 100"
verify = "status"
metric = { pattern = 'score (\\d+)', better = "higher" }
`;

/** A training workload on which every build measures the same, so that noise cannot change the course of a search. */
export const tiedTraining = (run) =>
  `[[train]]\nrun = "${run} && echo score 5"\nmetric = { pattern = 'score (\\d+)', better = "higher" }\n`;
