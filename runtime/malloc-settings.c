// Changes settings of glibc's malloc as a program starts. NO_FASTBINS and PADDING select them.
#include <malloc.h>

// Another name of mallopt. With it, a linked program's imports show whether the program calls mallopt itself.
int __libc_mallopt(int setting, int value);

enum { MB = 1 << 20 };

// The program may define the string functions, and its constructors have not run yet.
static int starts_with(const char *text, const char *prefix) {
  while (*prefix && *text == *prefix) text++, prefix++;
  return !*prefix;
}

static int sets_malloc(const char *variable) {
  if (!starts_with(variable, "GLIBC_TUNABLES=")) return starts_with(variable, "MALLOC_");
  while (*variable && !starts_with(variable, "glibc.malloc.")) variable++;
  return *variable;
}

static void set_malloc(int count, char **arguments, char **environment) {
  for (; *environment; environment++)
    if (sets_malloc(*environment)) return;
#ifdef NO_FASTBINS
  // Small blocks are merged as they are freed, and not in one sweep later, when they have left the processor's cache.
  __libc_mallopt(M_MXFAST, 0);
#endif
#ifdef PADDING
  // Setting the pad stops glibc from raising the two thresholds as a program frees large blocks, so they get the highest
  // values that they could have reached. A 32-bit glibc refuses the first.
  if (!__libc_mallopt(M_MMAP_THRESHOLD, 32 * MB)) return;
  __libc_mallopt(M_TRIM_THRESHOLD, 64 * MB);
  __libc_mallopt(M_TOP_PAD, 4 * MB);
#endif
}

// This runs before the constructors of every library, so a later call of mallopt always has the last word.
__attribute__((used, section(".preinit_array"))) static void (*const at_start)(int, char **, char **) = set_malloc;
