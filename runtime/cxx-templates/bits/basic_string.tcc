#include <pgokit-begin.h>
#include_next <bits/basic_string.tcc>
#include <pgokit-end.h>

/* shrink_to_fit calls this. Compiled without exceptions it would free nothing, whereas the library's copy does. */
#if !defined __cpp_exceptions && _GLIBCXX_USE_CXX11_ABI && _GLIBCXX_RELEASE >= 11 && __cplusplus <= 201703L
__extension__ extern template void std::basic_string<char>::reserve();
__extension__ extern template void std::basic_string<wchar_t>::reserve();
#endif
