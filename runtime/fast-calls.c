// Handles the common cases of fmod, strtod, the printf family and fflush, and leaves the rest to glibc. FMOD, STRTOD,
// PRINTF and FFLUSH select them. The linker's --wrap sends a program's calls of the first three here. It is for x86-64.
//
// All arithmetic is on integers and exact. Each result is glibc's, and so are errno and the floating-point flags.
#undef _FORTIFY_SOURCE
#include <langinfo.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

typedef unsigned __int128 uint128_t;

static const uint64_t SIGN = 1ull << 63, LEADING_ONE = 1ull << 52;

/** A normal double is `significand_of(bits)` times two to the power of `exponent_of(bits)`. */
typedef union {
  double value;
  uint64_t bits;
} Double;

static uint64_t significand_of(uint64_t bits) { return (bits & (LEADING_ONE - 1)) | LEADING_ONE; }
static int exponent_of(uint64_t bits) { return (int)(bits >> 52 & 0x7ff) - 1075; }
static int is_normal(uint64_t bits) { return (bits >> 52 & 0x7ff) - 1 < 0x7fe; }

/** The significand's leading one adds one to the exponent's field, and so does a carry from rounding. */
static double double_of(uint64_t sign, uint64_t significand, int exponent) {
  return (Double){.bits = sign | (((uint64_t)(exponent + 1074) << 52) + significand)}.value;
}

/** The quotient must fit in 64 bits. */
static uint64_t divide(uint128_t dividend, uint64_t divisor, uint64_t *remainder) {
  uint64_t quotient, high = dividend >> 64, low = dividend;
  __asm__("divq %4" : "=a"(quotient), "=d"(*remainder) : "0"(low), "1"(high), "r"(divisor) : "cc");
  return quotient;
}

/** Divides by a power of two from 2 to 2^127, and rounds a tie to the even neighbour. */
static uint128_t shift_to_nearest(uint128_t value, int shift) {
  return (value + ((uint128_t)1 << (shift - 1)) - 1 + (value >> shift & 1)) >> shift;
}

/** Whether the locale has a decimal point, and rounding is to nearest. glibc reads that from the x87's control word. */
static int has_usual_decimals(void) {
  uint16_t control;
  __asm__ volatile("fnstcw %0" : "=m"(control));
  const char *point = nl_langinfo(RADIXCHAR);
  return (control & 0xc00) == 0 && point[0] == '.' && point[1] == 0;
}

static int is_digit(char character) { return character >= '0' && character <= '9'; }

enum { MOST_DIGITS = 19 };

static const uint64_t POWERS_OF_TEN[MOST_DIGITS + 1] = {
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

#ifdef FMOD
double __real_fmod(double, double);

double __wrap_fmod(double x, double y) {
  uint64_t a = (Double){x}.bits, b = (Double){y}.bits, remainder;
  // With a tiny divisor, the result could be subnormal.
  if (!is_normal(a) || !is_normal(b) || exponent_of(b) < -1000) return __real_fmod(x, y);
  int gap = exponent_of(a) - exponent_of(b);
  if (gap < 0) return x;
  if (gap > 63) return __real_fmod(x, y);
  divide((uint128_t)significand_of(a) << gap, significand_of(b), &remainder);
  if (remainder == 0) return (Double){.bits = a & SIGN}.value;
  int shift = __builtin_clzll(remainder) - 11;
  return double_of(a & SIGN, remainder << shift, exponent_of(b) - shift);
}
#endif

#ifdef STRTOD
double __real_strtod(const char *, char **);

static void raise_inexact(void) {
  volatile double sum = 1;
  sum += 0x1p-100;
}

/** Takes up to 19 digits with no exponent. */
double __wrap_strtod(const char *text, char **end) {
  if (!has_usual_decimals()) return __real_strtod(text, end);
  const char *at = text + (*text == '-' || *text == '+');
  uint64_t sign = *text == '-' ? SIGN : 0, digits = 0, remainder;
  int count = 0, decimals = 0;
  for (; is_digit(*at) && count <= MOST_DIGITS; count++) digits = 10 * digits + (*at++ - '0');
  if (*at == '.')
    for (at++; is_digit(*at) && count <= MOST_DIGITS; count++, decimals++) digits = 10 * digits + (*at++ - '0');
  char next = *at | ('a' - 'A');
  if (count == 0 || count > MOST_DIGITS || next == 'e' || next == 'x') return __real_strtod(text, end);
  if (end) *end = (char *)at;
  if (digits == 0) return (Double){.bits = sign}.value;
  // With both operands shifted to the top, the quotient has 63 or 64 bits. A remainder keeps it from being a tie.
  int up = __builtin_clzll(digits), down = __builtin_clzll(POWERS_OF_TEN[decimals]);
  uint64_t quotient = divide((uint128_t)(digits << up) << 63, POWERS_OF_TEN[decimals] << down, &remainder);
  int excess = 11 - __builtin_clzll(quotient);
  if (remainder != 0 || quotient << (64 - excess) != 0) raise_inexact();
  return double_of(sign, shift_to_nearest(quotient | (remainder != 0), excess), excess + down - up - 63);
}
#endif

#ifdef PRINTF
int __real_vsnprintf(char *, size_t, const char *, va_list);
int __real_vsprintf(char *, const char *, va_list);
int __real_vfprintf(FILE *, const char *, va_list);

/** Longer output is left to glibc. One conversion of a number, with its padding, takes less than LONGEST_NUMBER. */
enum { LONGEST_OUTPUT = 256, LONGEST_NUMBER = 64, WIDEST_FIELD = 40 };

/** These write backwards from `at`, and return the start of what they wrote. */
static char *put_decimal(char *at, uint64_t value, int least_digits) {
  while (least_digits-- > 0 || value > 0) *--at = '0' + value % 10, value /= 10;
  return at;
}

static char *put_hexadecimal(char *at, uint64_t value, const char *digits) {
  do *--at = digits[value % 16];
  while (value /= 16);
  return at;
}

/** A magnitude times 10^decimals, rounded. It is UINT64_MAX if that is out of range. */
static uint64_t scaled(uint64_t bits, int decimals) {
  if (bits == 0) return 0;
  int shift = -exponent_of(bits);
  if (shift < 1 || shift > 120 || decimals < 0 || decimals > MOST_DIGITS) return UINT64_MAX;
  uint128_t rounded = shift_to_nearest((uint128_t)significand_of(bits) * POWERS_OF_TEN[decimals], shift);
  return rounded < UINT64_MAX ? rounded : UINT64_MAX;
}

/** For %f, and for %g where that has no exponent. It returns null for what it leaves to glibc. */
static char *put_magnitude(char *at, uint64_t bits, char conversion, int precision) {
  int decimals = precision;
  if (conversion == 'g' && bits != 0) {
    if (precision < 1 || precision > 17) return 0;
    // The power of two gives the power of ten, or one less. 1233 / 4096 is log10(2).
    int power = (exponent_of(bits) + 52) * 1233 >> 12;
    if (power < -4 || power >= precision) return 0;
    decimals = precision - 1 - power;
    if (decimals > MOST_DIGITS) return 0;
    while (decimals >= 0 && scaled(bits, decimals) >= POWERS_OF_TEN[precision]) decimals--;
  }
  uint64_t digits = scaled(bits, decimals);
  if (digits == UINT64_MAX || decimals > MOST_DIGITS || !has_usual_decimals()) return 0;
  uint64_t whole = digits / POWERS_OF_TEN[decimals], fraction = digits % POWERS_OF_TEN[decimals];
  if (conversion == 'g' && fraction == 0) decimals = 0;
  while (conversion == 'g' && decimals > 0 && fraction % 10 == 0) fraction /= 10, decimals--;
  if (decimals > 0) at = put_decimal(at, fraction, decimals), *--at = '.';
  return put_decimal(at, whole, 1);
}

/** A width or a precision of at most two digits, or `*`. */
static int take_count(const char **format, va_list arguments) {
  if (**format == '*') return ++*format, va_arg(arguments, int);
  int count = 0;
  for (int digits = 0; digits < 2 && is_digit(**format); digits++) count = 10 * count + (*(*format)++ - '0');
  return count;
}

/** Converts the number that `format` describes, from after its percent sign. It returns the new end, or null. */
static char *convert_number(char *out, const char **format, va_list arguments) {
  char text[LONGEST_NUMBER], *end = text + sizeof text, *start;
  int has_zeros = **format == '0', is_negative = 0, is_long = 0;
  while (**format == '0') ++*format;
  int width = take_count(format, arguments), has_precision = **format == '.';
  int precision = has_precision ? (++*format, take_count(format, arguments)) : 6;
  if (width < 0 || width > WIDEST_FIELD || precision < 0) return 0;
  if (**format == 'l' || **format == 'z') is_long = 1, *format += 1 + (**format == 'l' && (*format)[1] == 'l');
  char conversion = *(*format)++;
  if ((conversion == 'f' || conversion == 'g') && !is_long) {
    uint64_t bits = (Double){va_arg(arguments, double)}.bits;
    is_negative = bits >> 63;
    start = put_magnitude(end, bits & ~SIGN, conversion, precision);
    if (!start) return 0;
  } else if (has_precision) {
    return 0;
  } else if (conversion == 'd' || conversion == 'i') {
    int64_t value = is_long ? va_arg(arguments, int64_t) : va_arg(arguments, int);
    is_negative = value < 0;
    start = put_decimal(end, is_negative ? -(uint64_t)value : (uint64_t)value, 1);
  } else if (conversion == 'u' || conversion == 'x' || conversion == 'X') {
    uint64_t value = is_long ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned);
    start = conversion == 'u' ? put_decimal(end, value, 1)
                              : put_hexadecimal(end, value, conversion == 'x' ? "0123456789abcdef" : "0123456789ABCDEF");
  } else {
    return 0;
  }
  while (has_zeros && end - start + is_negative < width) *--start = '0';
  if (is_negative) *--start = '-';
  while (end - start < width) *--start = ' ';
  while (start < end) *out++ = *start++;
  return out;
}

/** Whether the output could overwrite a string. C leaves that undefined, and some programs rely on what glibc does. */
static int overlaps(const char *target, const char *first, const char *last) {
  return (uintptr_t)last >= (uintptr_t)target && (uintptr_t)first < (uintptr_t)target + LONGEST_OUTPUT;
}

/** Formats into `text` what is meant for `target`. It returns the length, or -1 for what it leaves to glibc. */
static int format_into(char *text, const char *target, const char *format, va_list arguments) {
  const char *whole_format = format;
  char *out = text, *last = text + LONGEST_OUTPUT - LONGEST_NUMBER;
  while (*format) {
    if (out >= last) return -1;
    if (*format++ != '%') {
      *out++ = format[-1];
    } else if (*format == '%' || *format == 'c') {
      *out++ = *format++ == '%' ? '%' : (char)va_arg(arguments, int);
    } else if (*format == 's') {
      const char *first = va_arg(arguments, const char *), *string = first;
      if (!string) return -1;
      while (*string && out < last) *out++ = *string++;
      if (*string || overlaps(target, first, string)) return -1;
      format++;
    } else if (!(out = convert_number(out, &format, arguments))) {
      return -1;
    }
  }
  return overlaps(target, whole_format, format) ? -1 : out - text;
}

/** Writes the output with no terminator, if it is shorter than `room`. Otherwise it returns -1, and has changed nothing. */
static int try_to_print(char *target, size_t room, const char *format, va_list arguments) {
  if (!format) return -1;
  char text[LONGEST_OUTPUT];
  va_list copy;
  va_copy(copy, arguments);
  int length = format_into(text, target, format, copy);
  va_end(copy);
  if (length < 0 || (size_t)length >= room) return -1;
  for (int at = 0; at < length; at++) target[at] = text[at];
  return length;
}

int __wrap_vsnprintf(char *target, size_t room, const char *format, va_list arguments) {
  int length = room > 0 ? try_to_print(target, room, format, arguments) : -1;
  return length < 0 ? __real_vsnprintf(target, room, format, arguments) : (target[length] = 0, length);
}

int __wrap_vsprintf(char *target, const char *format, va_list arguments) {
  int length = try_to_print(target, SIZE_MAX, format, arguments);
  return length < 0 ? __real_vsprintf(target, format, arguments) : (target[length] = 0, length);
}

/** Writes into the stream's buffer, under the same conditions as fwrite in fast-paths/stdio.h. */
int __wrap_vfprintf(FILE *stream, const char *format, va_list arguments) {
#if __GLIBC_PREREQ(2, 34)
  extern char __libc_single_threaded;
  if (__libc_single_threaded && stream->_mode < 0 && !(stream->_flags & 0x200) &&
      stream->_IO_write_ptr < stream->_IO_write_end) {
    int length = try_to_print(stream->_IO_write_ptr, stream->_IO_write_end - stream->_IO_write_ptr, format, arguments);
    if (length >= 0) return stream->_IO_write_ptr += length, length;
  }
#endif
  return __real_vfprintf(stream, format, arguments);
}

#define FORWARD(call)           \
  {                             \
    va_list arguments;          \
    va_start(arguments, format); \
    int result = call;          \
    va_end(arguments);          \
    return result;              \
  }

int __wrap_snprintf(char *target, size_t room, const char *format, ...) FORWARD(__wrap_vsnprintf(target, room, format, arguments))
int __wrap_sprintf(char *target, const char *format, ...) FORWARD(__wrap_vsprintf(target, format, arguments))
int __wrap_fprintf(FILE *stream, const char *format, ...) FORWARD(__wrap_vfprintf(stream, format, arguments))
int __wrap_printf(const char *format, ...) FORWARD(__wrap_vfprintf(stdout, format, arguments))

void __real_snprintf(void), __real_sprintf(void), __real_fprintf(void), __real_printf(void);
#endif

#if defined FFLUSH && __GLIBC_PREREQ(2, 34)
int _IO_fflush(FILE *);

/** It is exported and not wrapped, because the calls come from the C++ library, which flushes cout before each read of cin. */
__attribute__((visibility("default"))) int fflush(FILE *stream) {
  extern char __libc_single_threaded;
  return __libc_single_threaded ? fflush_unlocked(stream) : _IO_fflush(stream);
}
#endif

// The link keeps this table, so the program's imports show whether each function that is wrapped was glibc's.
const void *const pgokit_wrapped_functions[] = {
#ifdef FMOD
    __real_fmod,
#endif
#ifdef STRTOD
    __real_strtod,
#endif
#ifdef PRINTF
    __real_vsnprintf, __real_vsprintf, __real_vfprintf, __real_snprintf, __real_sprintf, __real_fprintf, __real_printf,
#endif
};
