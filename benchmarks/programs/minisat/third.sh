build/release/bin/minisat -verb=0 third.cnf | tail -1
