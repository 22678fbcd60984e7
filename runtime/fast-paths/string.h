#include_next <string.h>
#include <pgokit-fast-paths.h>

#if defined __PGOKIT_INLINE && !defined __PGOKIT_STRING_H
#define __PGOKIT_STRING_H
__BEGIN_DECLS

#if defined __PGOKIT_FAST_STRCMP && !defined strcmp && !defined strncmp
/* Most strings differ in their first two bytes. Two literals are left to the compiler, which compares them itself. */
__PGOKIT_INLINE int __NTH(strcmp(const char *__left, const char *__right)) {
  const unsigned char *__a = (const unsigned char *)__left, *__b = (const unsigned char *)__right;
  if (!__builtin_constant_p(*__a) || !__builtin_constant_p(*__b)) {
    if (*__a != *__b) return *__a - *__b;
    if (__a == __b || !*__a) return 0;
    if (__a[1] != __b[1]) return __a[1] - __b[1];
    if (!__a[1]) return 0;
  }
  return __builtin_strcmp(__left, __right);
}

__PGOKIT_INLINE int __NTH(strncmp(const char *__left, const char *__right, size_t __size)) {
  const unsigned char *__a = (const unsigned char *)__left, *__b = (const unsigned char *)__right;
  if (__size > 0 && *__a != *__b && (!__builtin_constant_p(*__a) || !__builtin_constant_p(*__b))) return *__a - *__b;
  return __builtin_strncmp(__left, __right, __size);
}
#endif

#if defined __PGOKIT_FAST_MEMCMP && !defined memcmp
__PGOKIT_INLINE int __NTH(memcmp(const void *__left, const void *__right, size_t __size)) {
  return __pgokit_memcmp(__left, __right, __size);
}
#endif

/* Under _FORTIFY_SOURCE, these two have glibc's checking definitions. */
#if defined __PGOKIT_FAST_MEMCPY && !defined memcpy && !defined memmove && __USE_FORTIFY_LEVEL == 0
__PGOKIT_INLINE void *__NTH(memcpy(void *__to, const void *__from, size_t __size)) {
  return __pgokit_memcpy(__to, __from, __size);
}

__PGOKIT_INLINE void *__NTH(memmove(void *__to, const void *__from, size_t __size)) {
  return __pgokit_memmove(__to, __from, __size);
}
#endif

__END_DECLS
#endif
