#include <pgokit-begin.h>
#include_next <bits/sstream.tcc>
#include <pgokit-end.h>
