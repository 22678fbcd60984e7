BEGIN {
  for (order = 1; order <= 30000; order++) {
    printf "{\"order\": %d, \"client\": \"Client \\\"%x\\\"\", \"paid\": %s, \"items\": [", order, order * 7919, order % 3 ? "true" : "false"
    for (item = 0; item <= order % 4; item++) printf "%s{\"name\": \"part number %d\", \"price\": %.2f}", item ? ", " : "", order * item % 977, order % 311 / 7
    print "]}"
  }
}
