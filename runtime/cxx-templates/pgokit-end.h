/* Undoes pgokit-begin.h. */
#pragma GCC diagnostic pop
#pragma pop_macro("_GLIBCXX_EXTERN_TEMPLATE")
