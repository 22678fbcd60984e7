#include_next <stdio.h>
#include <pgokit-fast-paths.h>

/*
 * A process with one thread need not lock a stream, and can use its buffer directly, as getc_unlocked does.
 * __libc_single_threaded needs glibc 2.32. Every program that is linked with 2.34 needs more than that, but a shared
 * library may not, so code that is compiled for one does without.
 */
#if defined __PGOKIT_INLINE && defined __PGOKIT_FAST_STDIO && !defined __PGOKIT_STDIO_H
#if __GLIBC_PREREQ(2, 34) && (defined __PIE__ || !defined __PIC__)
#define __PGOKIT_STDIO_H
#include <sys/single_threaded.h>
__BEGIN_DECLS

/* Calls glibc's function through a pointer. Clang would take a direct call for recursion, and drop the definition. */
#define __PGOKIT_RETURN_FROM_GLIBC(function, arguments) \
  {                                                     \
    __typeof__(function) *__glibc = function;            \
    __PGOKIT_HIDE(__glibc);                              \
    return __glibc arguments;                            \
  }

#define __PGOKIT_GETC(function)                                                   \
  __PGOKIT_INLINE int function(FILE *__stream) {                                  \
    if (__libc_single_threaded && __stream->_IO_read_ptr < __stream->_IO_read_end) \
      return *(unsigned char *)__stream->_IO_read_ptr++;                          \
    __PGOKIT_RETURN_FROM_GLIBC(function, (__stream))                              \
  }

#define __PGOKIT_PUTC(function)                                                     \
  __PGOKIT_INLINE int function(int __byte, FILE *__stream) {                        \
    if (__libc_single_threaded && __stream->_IO_write_ptr < __stream->_IO_write_end) \
      return (unsigned char)(*__stream->_IO_write_ptr++ = (char)__byte);            \
    __PGOKIT_RETURN_FROM_GLIBC(function, (__byte, __stream))                        \
  }

#if !defined getc && !defined fgetc && !defined putc && !defined fputc
__PGOKIT_GETC(getc)
__PGOKIT_GETC(fgetc)
__PGOKIT_PUTC(putc)
__PGOKIT_PUTC(fputc)
#endif

#if !defined fwrite
__PGOKIT_INLINE size_t fwrite(const void *__from, size_t __size, size_t __count, FILE *__stream) {
  size_t __bytes = __size * __count;
  /* A negative _mode means that the stream is byte-oriented, and the flag 0x200 that a newline flushes it. */
  if (__libc_single_threaded && __bytes - 1 < 32 && __stream->_mode < 0 && !(__stream->_flags & 0x200) &&
      __stream->_IO_write_end - __stream->_IO_write_ptr > (long)__bytes) {
    char *__to = __stream->_IO_write_ptr;
    __stream->_IO_write_ptr += __bytes;
    __pgokit_move_short(__to, __from, __bytes);
    return __count;
  }
  __PGOKIT_RETURN_FROM_GLIBC(fwrite, (__from, __size, __count, __stream))
}
#endif

__END_DECLS
#endif
#endif
