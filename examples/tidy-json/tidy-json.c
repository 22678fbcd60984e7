/* Checks JSON and prints it indented.  usage: tidy-json FILE... */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 200, END = -1 };

struct reader {
  FILE *file;
  const char *name;
  unsigned char buffer[1 << 16];
  size_t at, size;
  unsigned long line;
};

static char output[1 << 16];
static size_t output_size;

static void flush(void) {
  if (fwrite(output, 1, output_size, stdout) != output_size) perror("tidy-json"), exit(2);
  output_size = 0;
}

static void put(int byte) {
  if (output_size == sizeof output) flush();
  output[output_size++] = (char)byte;
}

static void new_line(int depth) {
  put('\n');
  while (depth-- > 0) put(' '), put(' ');
}

static void refuse(const struct reader *reader, const char *expected) {
  fprintf(stderr, "%s:%lu: expected %s\n", reader->name, reader->line, expected);
  exit(1);
}

static int peek(struct reader *reader) {
  if (reader->at == reader->size) {
    reader->size = fread(reader->buffer, 1, sizeof reader->buffer, reader->file);
    reader->at = 0;
    if (ferror(reader->file)) perror(reader->name), exit(2);
    if (reader->size == 0) return END;
  }
  return reader->buffer[reader->at];
}

static int take(struct reader *reader) {
  int byte = peek(reader);
  if (byte == END) refuse(reader, "more");
  if (byte == '\n') reader->line++;
  reader->at++;
  return byte;
}

static int copy_if(struct reader *reader, int wanted) {
  if (peek(reader) != wanted) return 0;
  put(take(reader));
  return 1;
}

static int skip_space(struct reader *reader) {
  int byte;
  while ((byte = peek(reader)) == ' ' || byte == '\n' || byte == '\t' || byte == '\r') take(reader);
  return byte;
}

static void copy_one_of(struct reader *reader, const char *choices, const char *expected) {
  int byte = take(reader);
  if (byte == 0 || !strchr(choices, byte)) refuse(reader, expected);
  put(byte);
}

static void copy_string(struct reader *reader) {
  if (!copy_if(reader, '"')) refuse(reader, "a string");
  while (!copy_if(reader, '"')) {
    int byte = take(reader);
    if (byte < ' ') refuse(reader, "no control character in a string");
    put(byte);
    if (byte != '\\') continue;
    if (!copy_if(reader, 'u')) copy_one_of(reader, "\"\\/bfnrt", "an escape");
    else for (int digit = 0; digit < 4; digit++) copy_one_of(reader, "0123456789abcdefABCDEF", "a hex digit");
  }
}

static void copy_digits(struct reader *reader) {
  if (peek(reader) < '0' || peek(reader) > '9') refuse(reader, "a digit");
  while (peek(reader) >= '0' && peek(reader) <= '9') put(take(reader));
}

static void copy_number(struct reader *reader) {
  copy_if(reader, '-');
  if (!copy_if(reader, '0')) copy_digits(reader);
  if (copy_if(reader, '.')) copy_digits(reader);
  if (copy_if(reader, 'e') || copy_if(reader, 'E')) {
    if (!copy_if(reader, '+')) copy_if(reader, '-');
    copy_digits(reader);
  }
}

static void copy_word(struct reader *reader, const char *word) {
  for (const char *letter = word; *letter; letter++)
    if (!copy_if(reader, *letter)) refuse(reader, word);
}

static void copy_value(struct reader *reader, int depth);

static void copy_members(struct reader *reader, int depth, int closer) {
  if (depth == DEEPEST) refuse(reader, "less nesting");
  put(take(reader));
  if (skip_space(reader) != closer) {
    do {
      new_line(depth + 1);
      if (closer == '}') {
        skip_space(reader), copy_string(reader), skip_space(reader);
        if (!copy_if(reader, ':')) refuse(reader, "a colon");
        put(' ');
      }
      copy_value(reader, depth + 1);
      skip_space(reader);
    } while (copy_if(reader, ','));
    new_line(depth);
  }
  if (!copy_if(reader, closer)) refuse(reader, "a comma or a closing bracket");
}

static void copy_value(struct reader *reader, int depth) {
  switch (skip_space(reader)) {
  case '{': copy_members(reader, depth, '}'); break;
  case '[': copy_members(reader, depth, ']'); break;
  case '"': copy_string(reader); break;
  case 't': copy_word(reader, "true"); break;
  case 'f': copy_word(reader, "false"); break;
  case 'n': copy_word(reader, "null"); break;
  default: copy_number(reader);
  }
}

int main(int count, char **names) {
  static struct reader reader;
  for (int index = 1; index < count; index++) {
    reader = (struct reader){.file = fopen(names[index], "rb"), .name = names[index], .line = 1};
    if (!reader.file) return perror(reader.name), 2;
    while (skip_space(&reader) != END) copy_value(&reader, 0), put('\n');
    fclose(reader.file);
  }
  flush();
  return 0;
}
