/*
 * The headers in this folder stand in front of the C++ library's. They drop its `extern template` declarations for
 * strings and streams, so the program instantiates those itself, and they get its profile and can be inlined.
 *
 * The layout of every type stays the same. What has static data stays in the library, because a shared library that
 * hides its symbols would get a second copy: the facets of locales, and the old ABI's empty string.
 *
 * This file is included before each of libstdc++'s headers, and pgokit-end.h after it.
 */
#include <bits/c++config.h>

#pragma push_macro("_GLIBCXX_EXTERN_TEMPLATE")

/*
 * The library itself may call the program's copies of its streams, so they must have its exception handlers and type
 * information. Strings need neither, and -1 is libstdc++'s own setting for instantiating only those.
 */
#if _GLIBCXX_USE_CXX11_ABI
#undef _GLIBCXX_EXTERN_TEMPLATE
#if defined __cpp_exceptions && defined __cpp_rtti
#define _GLIBCXX_EXTERN_TEMPLATE 0
#else
#define _GLIBCXX_EXTERN_TEMPLATE -1
#endif
#endif

/* GCC gives false warnings in this code once it is inlined, and the build has never compiled it before. */
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Warray-bounds"
#pragma GCC diagnostic ignored "-Wfree-nonheap-object"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wnull-dereference"
#pragma GCC diagnostic ignored "-Wrestrict"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
