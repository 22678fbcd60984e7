// Replaces libstdc++'s operator new and operator delete by the same code inside the program. Each allocation then saves
// one or two calls through another file's procedure linkage table. The forms with an alignment or std::nothrow stay in
// libstdc++, and their blocks come from malloc too.
#include <stdlib.h>

typedef void (*NewHandler)(void);

// These are weak, so that a program which does not need libstdc++ does not come to need it. Such a link is then repeated
// without this file.
__attribute__((weak)) NewHandler get_new_handler(void) __asm__("_ZSt15get_new_handlerv");
__attribute__((weak, noreturn)) void throw_bad_alloc(void) __asm__("_ZSt17__throw_bad_allocv");

__attribute__((noinline, cold)) static void *after_new_handler(size_t size) {
  for (;;) {
    NewHandler handler = get_new_handler();
    if (!handler) throw_bad_alloc();
    handler();
    void *block = malloc(size);
    if (block) return block;
  }
}

static inline void *allocate(size_t size) {
  if (size == 0) size = 1;
  void *block = malloc(size);
  return block ? block : after_new_handler(size);
}

void *_Znwm(size_t size) { return allocate(size); }      // operator new(size_t)
void *_Znam(size_t size) { return allocate(size); }      // operator new[](size_t)
void _ZdlPv(void *block) { free(block); }                // operator delete(void *)
void _ZdaPv(void *block) { free(block); }                // operator delete[](void *)
void _ZdlPvm(void *block, size_t size) { free(block); }  // operator delete(void *, size_t)
void _ZdaPvm(void *block, size_t size) { free(block); }  // operator delete[](void *, size_t)
