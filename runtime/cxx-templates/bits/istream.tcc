#include <pgokit-begin.h>
#include_next <bits/istream.tcc>
#include <pgokit-end.h>
