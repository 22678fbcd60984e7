#include <pgokit-begin.h>
#include_next <bits/streambuf.tcc>
#include <pgokit-end.h>
