#include <pgokit-begin.h>
#include_next <bits/ostream.tcc>
#include <pgokit-end.h>
