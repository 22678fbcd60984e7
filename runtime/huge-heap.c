// Requests huge pages for glibc's malloc, which otherwise uses them only if GLIBC_TUNABLES tells it to.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "malloc-settings.h"

static void change_settings(void) {
  // The heap has to grow by several huge pages at once. Setting M_TOP_PAD stops glibc from adjusting the other two
  // thresholds dynamically, so they are set to their upper limits.
  __libc_mallopt(M_TOP_PAD, 32 * MB);
  __libc_mallopt(M_MMAP_THRESHOLD, 4 * MB * sizeof(long));
  __libc_mallopt(M_TRIM_THRESHOLD, 64 * MB);
}

extern void *__curbrk;
static void *advised_break;

static void advise(uintptr_t start, uintptr_t end) {
  int before = errno;
  start &= -(uintptr_t)getpagesize();
  madvise((void *)start, end - start, MADV_HUGEPAGE);
  errno = before;
}

// madvise does not cover later growth of the heap, so it is repeated. A large block may be a separate mapping.
__attribute__((noinline, cold)) static void advise_growth(void *block, size_t size) {
  void *end = __atomic_load_n(&__curbrk, __ATOMIC_RELAXED);
  void *start = __atomic_exchange_n(&advised_break, end, __ATOMIC_RELAXED);
  if (start && start < end) advise((uintptr_t)start, (uintptr_t)end);
  if (block && size >= 2 * MB) advise((uintptr_t)block, (uintptr_t)block + malloc_usable_size(block));
}

static inline void *watched(void *block, size_t size) {
  if (size >= 2 * MB || __curbrk != __atomic_load_n(&advised_break, __ATOMIC_RELAXED)) advise_growth(block, size);
  return block;
}

// Calls are forwarded to the next definition, so an allocator in LD_PRELOAD still gets all of them.
static void *(*next_malloc)(size_t), *(*next_calloc)(size_t, size_t), *(*next_realloc)(void *, size_t);

// The first call happens before a second thread exists, because starting a thread allocates.
__attribute__((noinline, cold)) static int start(void) {
  // Before glibc 2.34, dlsym calls calloc, and copes if that fails.
  static volatile int is_starting;
  if (is_starting) return 0;
  is_starting = 1;
  next_malloc = dlsym(RTLD_NEXT, "malloc");
  next_realloc = dlsym(RTLD_NEXT, "realloc");
  next_calloc = dlsym(RTLD_NEXT, "calloc");
  advised_break = sbrk(0);
  return 1;
}

void *malloc(size_t size) { return next_malloc || start() ? watched(next_malloc(size), size) : 0; }

void *calloc(size_t count, size_t size) {
  return next_calloc || start() ? watched(next_calloc(count, size), count * size) : 0;
}

void *realloc(void *block, size_t size) {
  return next_realloc || start() ? watched(next_realloc(block, size), size) : 0;
}
