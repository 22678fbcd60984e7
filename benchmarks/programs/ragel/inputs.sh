# To train on: a scanner with many keywords.
seq 500 | awk 'BEGIN { print "%%{ machine words; main := |*" }
{ printf "\"w%x_%d\" => { found(%d); };\n", $1 * 7919, $1 % 97, $1 }
END { print "[a-z_][a-z0-9_]*; space; *|; write data; write init; write exec; }%%" }' >train.rl
# To measure: a search for any of many patterns.
seq 300 | awk 'BEGIN { printf "%%%%{ machine search; main := any* ( \"start\"" }
{ printf " | /%x[a-f]%o/ @{ hit(%d); }\n", $1 * 40503, $1 * 31, $1 }
END { print "); write data; write init; write exec; }%%" }' >bench.rl
# The third workload: a protocol with counted fields, priorities and differences, for Java.
seq 1000 | awk 'BEGIN { printf "%%%%{ machine protocol; action enter {} action leave {} line = \"\\r\\n\"" }
{ printf " | \"H%d-\"i alpha{1,%d} \":\" (digit{2,%d} >enter %%leave) ((print* -- \"=%d\") :>> \";\")\n", $1, $1 % 9 + 2, $1 % 7 + 3, $1 }
END { print "; main := line+; write data; write init; write exec; }%%" }' >third.rl
