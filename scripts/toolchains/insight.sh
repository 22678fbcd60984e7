# genhtml, which checks the LCOV files. llvm-cov and gcov come with the compilers.
debian_packages lcov
