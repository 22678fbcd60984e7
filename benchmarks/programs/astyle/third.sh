# Templates from the C++ library's headers, in a style that the other two do not use.
cat /usr/include/c++/12/bits/*.h /usr/include/c++/12/bits/*.tcc |
  build/gcc/bin/astyle --style=google --indent=tab --align-pointer=name --break-blocks --add-braces | cksum
