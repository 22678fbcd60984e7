#include <pgokit-begin.h>
#include_next <bits/ostream_insert.h>
#include <pgokit-end.h>
