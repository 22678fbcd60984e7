# Every awk gives the same numbers with this generator.
random='function below(n) { seed = (seed * 16807 + 1) % 2147483647; return seed % n }'
# To train on: random clauses of three literals, at the hardest ratio.
awk "$random"' BEGIN { n = 250; m = 1100; print "p cnf", n, m
  while (m--) { for (k = 0; k < 3; k++) printf "%d ", (below(n) + 1) * (below(2) ? 1 : -1); print 0 } }' >train.cnf
# To measure: ten pigeons in nine holes.
awk 'BEGIN { h = 9; print "p cnf", (h + 1) * h, h + 1 + h * h * (h + 1) / 2
  for (p = 0; p <= h; p++) { for (i = 1; i <= h; i++) printf "%d ", p * h + i; print 0 }
  for (i = 1; i <= h; i++) for (p = 0; p <= h; p++) for (q = 0; q < p; q++) print -(p * h + i), -(q * h + i), 0 }' >bench.cnf
# The third workload: four colours for a random graph.
awk "$random"' BEGIN { n = 130; e = 585; print "p cnf", 4 * n, n + 4 * e
  for (v = 0; v < n; v++) print 4 * v + 1, 4 * v + 2, 4 * v + 3, 4 * v + 4, 0
  while (e--) { a = below(n); b = (a + 1 + below(n - 1)) % n; for (c = 1; c <= 4; c++) print -(4 * a + c), -(4 * b + c), 0 } }' >third.cnf
