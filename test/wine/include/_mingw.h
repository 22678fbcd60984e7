/* MinGW's headers, for a compiler that acts as Microsoft's. */
#pragma once
#define _UCRT
#define __MSVCRT_VERSION__ 0xE00
#define __CRT__NO_INLINE
#define __USE_MINGW_ANSI_STDIO 0
#include_next <_mingw.h>
/* They define this away for any compiler but GCC, and Clang's own headers need it. */
#undef __attribute__
#undef __MINGW_NOTHROW
#define __MINGW_NOTHROW
#undef __MINGW_ATTRIB_DEPRECATED
#define __MINGW_ATTRIB_DEPRECATED
#undef __MINGW_ATTRIB_NORETURN
#define __MINGW_ATTRIB_NORETURN __attribute__((noreturn))
