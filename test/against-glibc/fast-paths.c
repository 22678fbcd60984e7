// Compares runtime/fast-paths with glibc. It is compiled as C and as C++.
#ifdef __cplusplus
#include <string>
#endif
#include <ctype.h>
#include <pthread.h>

#include "support.h"

static int sign_of(int value) { return (value > 0) - (value < 0); }

static void fill(char *bytes, size_t size) {
  for (size_t at = 0; at < size; at++) bytes[at] = below(8) ? 'a' : (char)(1 + below(255));
}

/** At either edge of its page, a read of one byte too many is a crash. */
static char *place_in(char *page, size_t size, int place) {
  return place == 0 ? page : place == 1 ? page + PAGE - size : page + 1000 + below(64);
}

static void compare_strings(char *left_page, char *right_page) {
  size_t left_size = 1 + below(below(2) ? 4 : 40), right_size = below(2) ? left_size : 1 + below(40);
  int place = (int)below(3);
  char *left = place_in(left_page, left_size, place), *right = place_in(right_page, right_size, place);
  fill(left, left_size), fill(right, right_size);
  size_t size = below(1 + (left_size < right_size ? left_size : right_size));
  const char *a = left + left_size - size, *b = right + right_size - size;
  // Near the end of a page, glibc's own memcmp returns other magnitudes.
  int ours = memcmp(a, b, size), theirs = GLIBC(memcmp)(a, b, size);
  REQUIRE(place == 1 ? sign_of(ours) == sign_of(theirs) : ours == theirs, "%d %d", ours, theirs);
#ifdef __cplusplus
  REQUIRE(std::char_traits<char>::compare(a, b, size) == ours, "%zu", size);
#endif
  REQUIRE(strncmp(a, b, size) == GLIBC(strncmp)(a, b, size), "%zu", size);
  left[left_size - 1] = right[right_size - 1] = 0;
  if (below(8) == 0) right = left;
  REQUIRE(strcmp(left, right) == GLIBC(strcmp)(left, right), "%s %s", left, right);
  size = below(50);
  REQUIRE(strncmp(left, right, size) == GLIBC(strncmp)(left, right, size), "%s %s", left, right);
}

static void copy_bytes(char *source_page, char *target_page) {
  size_t size = below(40), from = below(40), to = below(40);
  char *source = place_in(source_page, size, (int)below(2)), *target = place_in(target_page, size, (int)below(2));
  fill(source, size);
  REQUIRE(memcpy(target, source, size) == target && !GLIBC(memcmp)(target, source, size), "%zu", size);
  char ours[80], theirs[80];
  for (size_t at = 0; at < sizeof ours; at++) ours[at] = theirs[at] = (char)at;
  REQUIRE(memmove(ours + to, ours + from, size) == ours + to, "%zu", size);
  GLIBC(memmove)(theirs + to, theirs + from, size);
#ifdef __cplusplus
  std::char_traits<char>::move(ours + from, ours + 7, size), GLIBC(memmove)(theirs + from, theirs + 7, size);
#endif
  REQUIRE(!GLIBC(memcmp)(ours, theirs, sizeof ours), "%zu bytes from %zu to %zu", size, from, to);
}

#define SAME_CALL(name, ...)                                                   \
  {                                                                            \
    errno = 0;                                                                 \
    long ours = (long)name(__VA_ARGS__ twins.ours), error = errno;             \
    errno = 0;                                                                 \
    long theirs = (long)GLIBC(name)(__VA_ARGS__ twins.theirs);                 \
    REQUIRE(ours == theirs && error == errno, #name " %ld %ld", ours, theirs); \
  }

static void use_streams(char *page) {
  Twins twins;
  open_twins(&twins);
  for (int step = 0; step < 200; step++) {
    int byte = below(8) ? (int)below(600) - 200 : '\n';
    size_t size = below(4), count = below(14), action = below(40);
    char *bytes = page + PAGE - size * count;
    for (size_t at = 0; at < size * count; at++) bytes[at] = below(20) ? (char)any() : '\n';
    // glibc's putc crashes on a wide stream.
    if (twins.ours->_mode > 0) action = 20;
    if (action < 4) SAME_CALL(getc, )
    else if (action < 8) SAME_CALL(fgetc, )
    else if (action < 12) SAME_CALL(putc, byte, )
    else if (action < 16) SAME_CALL(fputc, byte, )
    else if (action < 37) SAME_CALL(fwrite, bytes, size, count, )
    else if (action < 39) rewind(twins.ours), rewind(twins.theirs);
    else if (below(4) == 0) setlinebuf(twins.ours), setlinebuf(twins.theirs);
    require_same_state(&twins, step);
  }
  close_twins(&twins);
}

static void classify(const char *locale) {
  REQUIRE(setlocale(LC_ALL, locale), "%s", locale);
#define SAME_CLASS(name) REQUIRE(name(c) == GLIBC(name)(c), "%d in %s", c, locale)
  for (int c = -128; c < 256; c++) {
    SAME_CLASS(isalnum); SAME_CLASS(isalpha); SAME_CLASS(iscntrl); SAME_CLASS(isgraph); SAME_CLASS(islower);
    SAME_CLASS(isprint); SAME_CLASS(ispunct); SAME_CLASS(isspace); SAME_CLASS(isupper); SAME_CLASS(isxdigit);
  }
  for (int c = -300; c < 600; c++) {
    SAME_CLASS(tolower); SAME_CLASS(toupper);
  }
}

static void *write_one(void *stream) {
  putc('b', (FILE *)stream);
  return 0;
}

/** Once there is a second thread, it waits for the stream's lock. */
static void share_stream(void) {
  char text[4] = "";
  FILE *stream = fmemopen(text, sizeof text, "w");
  pthread_t other;
  flockfile(stream);
  putc('a', stream);
  pthread_create(&other, 0, write_one, stream);
  usleep(20000);
  putc('a', stream);
  funlockfile(stream);
  pthread_join(other, 0);
  fclose(stream);
  REQUIRE(!strcmp(text, "aab"), "%s", text);
}

int main(int count, char **words) {
  seed = strtoull(words[count - 1], 0, 10);
  char *first = guarded_page(), *second = guarded_page();
  for (int round = 0; round < 100000; round++) compare_strings(first, second), copy_bytes(first, second);
  for (int round = 0; round < 100; round++) use_streams(first);
  classify("C"), classify("de_DE");
  share_stream();
  puts("same");
}
