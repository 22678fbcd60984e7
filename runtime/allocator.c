// Linked with an allocator into one object, in which only the malloc family of functions stays global.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

// glibc requires this of a replacement allocator, and jemalloc lacks it.
__attribute__((weak)) void *pvalloc(size_t size) {
  size_t page = (size_t)getpagesize(), rounded = (size + page - 1) & -page;
  if (rounded >= size) return memalign(page, rounded);
  errno = ENOMEM;
  return 0;
}

// Stubs. Only jemalloc's heap profiler calls these, and the real ones would make a C program depend on libgcc_s.
int _Unwind_Backtrace(void *visit, void *state) { return 5; /* _URC_END_OF_STACK */ }
unsigned long _Unwind_GetIP(void *frame) { return 0; }

#ifdef MIMALLOC
int mi_version(void);
void mi_option_set_default(int option, long value);

// mimalloc returns free pages to the kernel after 10 to 25 ms, so a program with a garbage collector keeps faulting them
// in again. A MIMALLOC_ variable still overrides this default. The option has had this number since version 2.0.9.
__attribute__((constructor)) static void keep_free_pages_for_a_second(void) {
  enum { PURGE_DELAY_IN_MS = 15 };
  if (mi_version() >= 209) mi_option_set_default(PURGE_DELAY_IN_MS, 1000);
}
#endif

#ifdef HUGE_PAGES
// Wraps mmap, because the allocators' huge page options vary by version, and some use the reserved hugetlb pages.
static void *advised(void *start, size_t size) {
  int before = errno;
  if (start != MAP_FAILED) madvise(start, size, MADV_HUGEPAGE);
  errno = before;
  return start;
}

void *__real_mmap(void *, size_t, int, int, int, off_t);
void *__wrap_mmap(void *at, size_t size, int access, int flags, int file, off_t offset) {
  return advised(__real_mmap(at, size, access, flags, file, offset), size);
}

void *__real_mmap64(void *, size_t, int, int, int, off64_t);
void *__wrap_mmap64(void *at, size_t size, int access, int flags, int file, off64_t offset) {
  return advised(__real_mmap64(at, size, access, flags, file, offset), size);
}
#endif
