#include_next <ctype.h>
#include <pgokit-fast-paths.h>

/* C has these inline already. libstdc++ turns glibc's inline definitions off by __NO_CTYPE, so they are given here. */
#if defined __PGOKIT_INLINE && defined __PGOKIT_FAST_CTYPE && !defined __PGOKIT_CTYPE_H
#if defined __cplusplus && defined __NO_CTYPE && !defined isalnum && !defined isalpha && !defined iscntrl &&   \
    !defined isgraph && !defined islower && !defined isprint && !defined ispunct && !defined isspace &&        \
    !defined isupper && !defined isxdigit && !defined tolower && !defined toupper
#define __PGOKIT_CTYPE_H
__BEGIN_DECLS

#define __PGOKIT_IS(kind) \
  __PGOKIT_INLINE int __NTH(is##kind(int __c)) { return (*__ctype_b_loc())[__c] & (unsigned short)_IS##kind; }

/* The compiler does isdigit itself. */
__PGOKIT_IS(alnum)
__PGOKIT_IS(alpha)
__PGOKIT_IS(cntrl)
__PGOKIT_IS(graph)
__PGOKIT_IS(lower)
__PGOKIT_IS(print)
__PGOKIT_IS(punct)
__PGOKIT_IS(space)
__PGOKIT_IS(upper)
__PGOKIT_IS(xdigit)

__PGOKIT_INLINE int __NTH(tolower(int __c)) { return __c >= -128 && __c < 256 ? (*__ctype_tolower_loc())[__c] : __c; }
__PGOKIT_INLINE int __NTH(toupper(int __c)) { return __c >= -128 && __c < 256 ? (*__ctype_toupper_loc())[__c] : __c; }

__END_DECLS
#endif
#endif
