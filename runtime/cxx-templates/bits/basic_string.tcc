#include <pgokit-begin.h>
#include_next <bits/basic_string.tcc>
#include <pgokit-end.h>
