// Compresses and expands each file many times, and prints its compressed size.
#include <fstream>
#include <iostream>
#include <iterator>
#include <snappy.h>

int main(int count, char **files) {
  for (int index = 1; index < count; index++) {
    std::ifstream file(files[index], std::ios::binary);
    std::string text(std::istreambuf_iterator<char>(file), {}), packed, unpacked;
    for (int round = 0; round < 200; round++) {
      snappy::Compress(text.data(), text.size(), &packed);
      if (!snappy::Uncompress(packed.data(), packed.size(), &unpacked) || unpacked != text) return 1;
    }
    std::cout << packed.size() << '\n';
  }
}
