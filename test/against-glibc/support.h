// For property tests that compare a function with glibc's. The program's argument is the seed.
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wchar.h>

#define GLIBC(name) ({ static void *found; (__typeof__(&name))(found ? found : (found = dlsym(RTLD_NEXT, #name))); })
#define COUNT(array) (sizeof array / sizeof *array)
#define PICK(array) (array[below(COUNT(array))])
#define REQUIRE(condition, ...) \
  if (!(condition)) GLIBC(printf)("line %d: " #condition ": ", __LINE__), GLIBC(printf)(__VA_ARGS__), exit(1)

enum { PAGE = 4096 };

static uint64_t seed;

static uint64_t any(void) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (seed ^ seed >> 32) * 0x9e3779b97f4a7c15u ^ seed >> 29;
}

static size_t below(size_t limit) { return (any() >> 11) % limit; }

/** A page between two that cannot be read. */
static char *guarded_page(void) {
  char *pages = (char *)mmap(0, 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + PAGE, PAGE, PROT_READ | PROT_WRITE);
  return pages + PAGE;
}

/** Two streams that get the same calls, one of them through glibc alone. */
typedef struct {
  FILE *ours, *theirs;
  char buffers[2][200];
} Twins;

static void open_twins(Twins *twins) {
  int buffering = (int)below(5), is_wide = below(10) == 0;
  twins->ours = tmpfile(), twins->theirs = tmpfile();
  for (int side = 0; side < 2; side++) {
    FILE *stream = side ? twins->theirs : twins->ours;
    if (buffering < 3) setvbuf(stream, twins->buffers[side], buffering, sizeof twins->buffers[side]);
    if (is_wide) fwide(stream, 1);
  }
}

/** A file's size shows when its stream was flushed. */
static void require_same_state(Twins *twins, int step) {
  FILE *ours = twins->ours, *theirs = twins->theirs;
  struct stat our_file, their_file;
  fstat(fileno(ours), &our_file), fstat(fileno(theirs), &their_file);
  REQUIRE(our_file.st_size == their_file.st_size, "step %d", step);
  REQUIRE(ours->_flags == theirs->_flags && ours->_mode == theirs->_mode, "step %d", step);
  REQUIRE(ours->_IO_write_ptr - ours->_IO_write_base == theirs->_IO_write_ptr - theirs->_IO_write_base, "step %d", step);
  REQUIRE(ours->_IO_read_end - ours->_IO_read_ptr == theirs->_IO_read_end - theirs->_IO_read_ptr, "step %d", step);
}

static void close_twins(Twins *twins) {
  static char ours[1 << 16], theirs[1 << 16];
  fflush(twins->ours), fflush(twins->theirs);
  ssize_t size = pread(fileno(twins->ours), ours, sizeof ours, 0);
  REQUIRE(size == pread(fileno(twins->theirs), theirs, sizeof theirs, 0) && !GLIBC(memcmp)(ours, theirs, size), "content");
  fclose(twins->ours), fclose(twins->theirs);
}
