/* libstdc++'s strings call the compiler's built-in functions by name, so macros redirect those within this one header. */

/* The real header may include this one, whose code must not depend on the order of a program's includes. */
#include <bits/stl_algobase.h>
#include <pgokit-fast-paths.h>

#if defined __PGOKIT_INLINE && defined __has_builtin
#if __has_builtin(__builtin_is_constant_evaluated)
#define __PGOKIT_AT_RUN_TIME(name, a, b, size) \
  (__builtin_is_constant_evaluated() ? (__builtin_##name)(a, b, size) : __pgokit_##name(a, b, size))
#ifdef __PGOKIT_FAST_MEMCMP
#define __builtin_memcmp(a, b, size) __PGOKIT_AT_RUN_TIME(memcmp, a, b, size)
#endif
#ifdef __PGOKIT_FAST_MEMCPY
#define __builtin_memcpy(a, b, size) __PGOKIT_AT_RUN_TIME(memcpy, a, b, size)
#define __builtin_memmove(a, b, size) __PGOKIT_AT_RUN_TIME(memmove, a, b, size)
#endif
#endif
#endif

#include_next <bits/char_traits.h>

#undef __builtin_memcmp
#undef __builtin_memcpy
#undef __builtin_memmove
