// Compares runtime/fast-calls.c with glibc, in each rounding mode and in two locales.
#include <math.h>

#include "support.h"

static double double_from(uint64_t bits) {
  double value;
  return memcpy(&value, &bits, sizeof value), value;
}

/** Mostly what programs have: integers, short decimals, ties, and neighbours of powers of ten. */
static double any_double(void) {
  static const double ODD[] = {0, INFINITY, NAN, 5e-324, 2.3e-308, 1e-300, 1.7e308, 0.5, 9.5, 999999.5, 0.0001};
  double sign = below(4) ? 1 : -1, power = pow(10, (double)below(26) - 7);
  switch (below(8)) {
    case 0: return sign * PICK(ODD);
    case 1: return double_from(any());
    case 2: return sign * (double)(any() >> below(64));
    case 3: return sign * (double)below(100000) / 100;
    case 4: return sign * (double)below(5000) / 64;
    case 5: return sign * nextafter(power, below(3) * power);
    case 6: return sign * power * (1 - pow(10, -(double)below(18)) / 2);
    default: return sign * power * (double)below(1ull << 53) / (1ull << 53);
  }
}

/** All that a call changes besides its result. */
#define EFFECTS(call) (errno = 77, feclearexcept(FE_ALL_EXCEPT), call, 1000 * errno + fetestexcept(FE_ALL_EXCEPT))

static void take_remainder(void) {
  double x = any_double(), y = any_double(), ours, theirs;
  int effects = EFFECTS(ours = fmod(x, y));
  REQUIRE(effects == EFFECTS(theirs = GLIBC(fmod)(x, y)) && !memcmp(&ours, &theirs, sizeof ours), "%a %a", x, y);
}

static void parse(char *page) {
  char made[400], *our_end, *their_end;
  if (below(2)) {
    GLIBC(snprintf)(made, sizeof made, below(2) ? "%.*f" : "%.*g", (int)below(20), any_double());
  } else if (below(4) == 0) {
    // Halfway between two doubles, or next to that.
    GLIBC(sprintf)(made, "%llu.%s", (1ull << (52 + below(3))) + below(1000), below(2) ? "5" : below(2) ? "0" : "501");
  } else {
    size_t length = below(24);
    for (size_t at = 0; at < length; at++) made[at] = below(6) ? '0' + below(10) : "..,-+eExX in"[below(12)];
    made[length] = 0;
  }
  char *text = strcpy(page + PAGE - strlen(made) - 1, made);
  double ours, theirs;
  int effects = EFFECTS(ours = strtod(text, &our_end));
  REQUIRE(effects == EFFECTS(theirs = GLIBC(strtod)(text, &their_end)), "%s", text);
  REQUIRE(!memcmp(&ours, &theirs, sizeof ours) && our_end == their_end, "%s", text);
}

#define SAME_OUTPUT(...)                                                                                              \
  {                                                                                                                   \
    char ours[1200], theirs[1200];                                                                                    \
    size_t room = below(2) ? sizeof ours : below(30), way = below(3);                                                 \
    int our_length, their_length;                                                                                     \
    memset(ours, '?', sizeof ours), memset(theirs, '?', sizeof theirs);                                               \
    int effects = EFFECTS(our_length = twins ? fprintf(twins->ours, format, __VA_ARGS__)                              \
                                       : way ? snprintf(ours, room, format, __VA_ARGS__)                              \
                                             : sprintf(ours, format, __VA_ARGS__));                                   \
    int their_effects = EFFECTS(their_length = twins ? GLIBC(fprintf)(twins->theirs, format, __VA_ARGS__)             \
                                               : way ? GLIBC(snprintf)(theirs, room, format, __VA_ARGS__)             \
                                                     : GLIBC(sprintf)(theirs, format, __VA_ARGS__));                  \
    REQUIRE(our_length == their_length && effects == their_effects && !memcmp(ours, theirs, sizeof ours),             \
            "%s: %.40s %.40s", format, ours, theirs);                                                                 \
  }

static void print(char *page, Twins *twins) {
  static const char *FLAGS[] = {"", "", "", "", "", "", "0", "00", "-", "+", " ", "#", "'"};
  static const char *WIDTHS[] = {"", "", "", "", "1", "4", "12", "40", "41", "100"};
  static const char *PRECISIONS[] = {"", "", "", ".", ".0", ".1", ".2", ".6", ".14", ".17", ".18", ".19", ".20"};
  static const char *INTEGERS[] = {"d", "i", "u", "x", "X", "o", "c", "hd", "ld", "lld", "lu", "zu", "llx", "zd"};
  static const char *REALS[] = {"f", "f", "g", "g", "g", "e", "G", "lf"};
  static const char *ENDS[] = {"", "", "\n", "%% %s", "%s.", "%c"};
  int is_real = below(2), has_star = below(8) == 0, star = (int)below(24) - 3;
  char format[80];
  GLIBC(sprintf)(format, "%s%%%s%s%s%s%s", below(2) ? "" : "n=", PICK(FLAGS), has_star && !is_real ? "*" : PICK(WIDTHS),
                 has_star && is_real ? ".*" : is_real || below(8) == 0 ? PICK(PRECISIONS) : "",
                 is_real ? PICK(REALS) : PICK(INTEGERS), PICK(ENDS));
  size_t length = below(below(8) ? 10 : 300);
  char *string = below(50) ? memset(page + PAGE - 1 - length, 's', length) : 0;
  page[PAGE - 1] = 0;
  double real = any_double();
  long integer = below(50) ? (long)any() >> below(64) : INT64_MIN;
  if (is_real && has_star) SAME_OUTPUT(star, real, string)
  else if (is_real) SAME_OUTPUT(real, string)
  else if (has_star) SAME_OUTPUT(star, integer, string)
  else SAME_OUTPUT(integer, string)
}

/** C leaves these undefined, and programs do them. */
static void print_oddly(const char *format) {
  char ours[2][40] = {"start", "start"}, theirs[2][40] = {"start", "start"};
  REQUIRE(sprintf(ours[0], format, ours[0], 1) == GLIBC(sprintf)(theirs[0], format, theirs[0], 1), "%s", format);
  REQUIRE(snprintf(ours[1], 40, format, ours[1], 1) == GLIBC(snprintf)(theirs[1], 40, format, theirs[1], 1), "%s", format);
  REQUIRE(!memcmp(ours, theirs, sizeof ours), "%s", format);
}

int main(int count, char **words) {
  static const int MODES[] = {FE_TONEAREST, FE_TONEAREST, FE_TONEAREST, FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
  seed = strtoull(words[1], 0, 10);
  char *page = guarded_page();
  for (int round = 0; round < (count > 2 ? atoi(words[2]) : 100); round++) {
    REQUIRE(setlocale(LC_ALL, below(5) ? "C" : "de_DE"), "de_DE");
    fesetround(PICK(MODES));
    for (int step = 0; step < 1000; step++) take_remainder(), parse(page), print(page, 0);
    Twins twins;
    open_twins(&twins);
    for (int step = 0; step < 100; step++) print(page, &twins), require_same_state(&twins, step);
    close_twins(&twins);
  }
  print_oddly("%s %d"), print_oddly("%s%"), print_oddly("%s%5"), print_oddly("%2$d%1$s");
  puts("same");
}
