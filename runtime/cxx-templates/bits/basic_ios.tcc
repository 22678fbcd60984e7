#include <pgokit-begin.h>
#include_next <bits/basic_ios.tcc>
#include <pgokit-end.h>
