/*
 * The headers in this folder stand in front of glibc's. Each includes the real header, and then gives inline definitions
 * to some of its functions, as glibc itself does under _FORTIFY_SOURCE. An inline definition handles the common case
 * and calls glibc for the rest. No code is emitted for it, so the function's address is still glibc's.
 *
 * The command line selects them by macros such as __PGOKIT_FAST_STRCMP. Nothing is read before the program's own
 * #include, so its feature-test macros work as before. A function whose name is a macro is left alone.
 *
 * They have to compile as C89 and as C++98, and use only reserved names.
 */
#ifndef __PGOKIT_FAST_PATHS_H
#define __PGOKIT_FAST_PATHS_H

/* What memcmp and strcmp return beyond the sign differs between processors. __USE_EXTERN_INLINES is off under -Os. */
#if defined __GLIBC__ && !defined __UCLIBC__ && defined __x86_64__ && defined __LP64__ && defined __USE_EXTERN_INLINES
#define __PGOKIT_INLINE extern __inline __attribute__((__always_inline__, __gnu_inline__, __artificial__))

/* Hides a value from the optimizer, which would otherwise warn of paths and sizes that the program never takes. */
#define __PGOKIT_HIDE(value) __asm__("" : "+r"(value))

#define __PGOKIT_MOVE_ENDS(type)                                                 \
  do {                                                                           \
    type __head, __tail;                                                         \
    __builtin_memcpy(&__head, __source, sizeof(type));                           \
    __builtin_memcpy(&__tail, __source + __size - sizeof(type), sizeof(type));   \
    __builtin_memcpy(__target, &__head, sizeof(type));                           \
    __builtin_memcpy(__target + __size - sizeof(type), &__tail, sizeof(type));   \
  } while (0)

__BEGIN_DECLS

/* Copies 1 to 32 bytes as pieces that may overlap. It loads them all before it stores any, as memmove must. */
__PGOKIT_INLINE void __NTH(__pgokit_move_short(void *__to, const void *__from, unsigned long __size)) {
  char *__target = (char *)__to;
  const char *__source = (const char *)__from;
  __PGOKIT_HIDE(__target);
  __PGOKIT_HIDE(__source);
  if (__size >= 8) {
    if (__size > 16) __PGOKIT_MOVE_ENDS(__uint128_t);
    else __PGOKIT_MOVE_ENDS(unsigned long);
  } else if (__size >= 4) {
    __PGOKIT_MOVE_ENDS(unsigned);
  } else {
    char __first = __source[0], __middle = __source[__size / 2], __last = __source[__size - 1];
    __target[0] = __first;
    __target[__size / 2] = __middle;
    __target[__size - 1] = __last;
  }
}

/* The compiler does best with a constant size. */
#define __PGOKIT_COPY(name)                                                                            \
  __PGOKIT_INLINE void *__NTH(__pgokit_##name(void *__to, const void *__from, unsigned long __size)) { \
    unsigned long __hidden = __size;                                                                   \
    if (__builtin_constant_p(__size)) return __builtin_##name(__to, __from, __size);                   \
    __PGOKIT_HIDE(__hidden);                                                                           \
    if (__hidden - 1 >= 32) return __builtin_##name(__to, __from, __size);                             \
    __pgokit_move_short(__to, __from, __hidden);                                                       \
    return __to;                                                                                       \
  }

__PGOKIT_COPY(memcpy)
__PGOKIT_COPY(memmove)

/* Keys that differ mostly do so in their first byte. */
__PGOKIT_INLINE int __NTH(__pgokit_memcmp(const void *__left, const void *__right, unsigned long __size)) {
  const unsigned char *__a = (const unsigned char *)__left, *__b = (const unsigned char *)__right;
  if (__builtin_constant_p(__size)) return __builtin_memcmp(__left, __right, __size);
  __PGOKIT_HIDE(__a);
  __PGOKIT_HIDE(__b);
  if (__size > 0 && *__a != *__b) return *__a - *__b;
  return __builtin_memcmp(__left, __right, __size);
}

__END_DECLS
#endif
#endif
