/* How a probe in C reads its options and tells what it found. The exit codes are those of ../outcome.hpp.
 *
 * These programs are built on the host and run on any image's glibc. So none defines _GNU_SOURCE and also calls strtol
 * or sscanf, which a newer glibc then renames to functions that an older one lacks.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { PASS = 0, WRONG = 1, NO_DEVICE = 2, ERROR = 3, UNTESTABLE = 125 };

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define LIKE_PRINTF(position) __attribute__((format(printf, position, position + 1)))

LIKE_PRINTF(1) void say(const char *format, ...);
LIKE_PRINTF(1) void note(const char *format, ...);
LIKE_PRINTF(2) void fact(const char *key, const char *format, ...);
LIKE_PRINTF(2) __attribute__((noreturn)) void finish(int code, const char *format, ...);

/* A new string. Nothing is ever freed, since a probe is short-lived. */
LIKE_PRINTF(1) char *text(const char *format, ...);
void *zeroed(size_t count, size_t size);

/* Empty when unset. */
const char *variable(const char *name);
bool variable_is(const char *name, const char *value);
/* The non-empty parts of `all`, with NULL after the last. */
char **split(const char *all, const char *separators);
/* The file's bytes, with a zero after them. */
char *read_file(const char *path, size_t *size);
