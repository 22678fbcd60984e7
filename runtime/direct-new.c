// Replaces libstdc++'s operator new and operator delete by the same code inside the program. Each allocation then saves
// one or two calls through another file's procedure linkage table. The forms with an alignment or std::nothrow stay in
// libstdc++, and their blocks come from malloc too.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

/** libstdc++'s own operator new calls the new-handler, and throws std::bad_alloc. */
__attribute__((noinline, cold)) static void *allocate_in_library(size_t size) {
  void *(*library_new)(size_t) = dlsym(RTLD_NEXT, "_Znwm");
  return library_new(size);
}

static inline void *allocate(size_t size) {
  void *block = malloc(size);
  return block ? block : allocate_in_library(size);
}

void *_Znwm(size_t size) { return allocate(size); }      // operator new(size_t)
void *_Znam(size_t size) { return allocate(size); }      // operator new[](size_t)
void _ZdlPv(void *block) { free(block); }                // operator delete(void *)
void _ZdaPv(void *block) { free(block); }                // operator delete[](void *)
void _ZdlPvm(void *block, size_t size) { free(block); }  // operator delete(void *, size_t)
void _ZdaPvm(void *block, size_t size) { free(block); }  // operator delete[](void *, size_t)
