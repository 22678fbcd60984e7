/* For libc++, from LLVM 15. Only its strings are declared `extern template` by a macro, so its streams stay in the library. */
#include_next <__string/extern_template_lists.h>

#ifdef __cpp_exceptions
#undef _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST
#define _LIBCPP_STRING_V1_EXTERN_TEMPLATE_LIST(declare, character)
#endif
