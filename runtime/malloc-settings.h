// Calls the including file's change_settings() as a program starts, unless the user has settings for glibc's malloc.
#include <malloc.h>

// Another name of mallopt. With it, a linked program's imports show whether the program calls mallopt itself.
int __libc_mallopt(int setting, int value);

enum { MB = 1 << 20 };

static void change_settings(void);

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
  change_settings();
}

// This runs before the constructors of every library, so a later call of mallopt always has the last word.
__attribute__((used, section(".preinit_array"))) static void (*const at_start)(int, char **, char **) = set_malloc;
