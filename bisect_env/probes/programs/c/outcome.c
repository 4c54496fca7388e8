#include "outcome.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Flushed, since a driver may crash or hang right afterwards. */
static void print_line(const char *beginning, const char *format, va_list arguments) {
  fputs(beginning, stdout);
  vfprintf(stdout, format, arguments);
  fputs("\n", stdout);
  fflush(NULL);
}

#define PRINT_LINE(beginning, format)                                                                                  \
  do {                                                                                                                 \
    va_list arguments;                                                                                                 \
    va_start(arguments, format);                                                                                       \
    print_line(beginning, format, arguments);                                                                          \
    va_end(arguments);                                                                                                 \
  } while (0)

void say(const char *format, ...) { PRINT_LINE("", format); }

void note(const char *format, ...) { PRINT_LINE("bisect-env note: ", format); }

void fact(const char *key, const char *format, ...) { PRINT_LINE(text("bisect-env fact: %s = ", key), format); }

/* Skips destructors: they wait for the device, which may be stuck or virtual. */
void finish(int code, const char *format, ...) {
  if (code == UNTESTABLE) fputs("bisect-env untestable: ", stdout);
  PRINT_LINE(code == NO_DEVICE ? "No device of requested type available: " : "", format);
  _exit(code);
}

void *zeroed(size_t count, size_t size) {
  void *memory = calloc(count ? count : 1, size);
  if (!memory) finish(UNTESTABLE, "there is no memory for %zu bytes", count * size);
  return memory;
}

char *text(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const size_t size = vsnprintf(NULL, 0, format, arguments) + 1;
  va_end(arguments);
  char *made = zeroed(size, 1);
  va_start(arguments, format);
  vsnprintf(made, size, format, arguments);
  va_end(arguments);
  return made;
}

const char *variable(const char *name) {
  const char *value = getenv(name);
  return value ? value : "";
}

bool variable_is(const char *name, const char *value) { return !strcmp(variable(name), value); }

char **split(const char *all, const char *separators) {
  char **parts = zeroed(strlen(all) / 2 + 2, sizeof *parts), *rest = NULL;
  size_t count = 0;
  for (char *part = strtok_r(text("%s", all), separators, &rest); part; part = strtok_r(NULL, separators, &rest))
    parts[count++] = part;
  return parts;
}

char *read_file(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  if (!file || fseek(file, 0, SEEK_END)) finish(UNTESTABLE, "cannot read %s", path);
  const size_t length = ftell(file);
  char *bytes = zeroed(length + 1, 1);
  rewind(file);
  *size = fread(bytes, 1, length, file);
  fclose(file);
  return bytes;
}
