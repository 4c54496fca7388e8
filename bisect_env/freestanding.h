/* System calls and strings for code that runs inside any trial, where no C library can be counted on. */
#ifndef BISECT_ENV_FREESTANDING_H
#define BISECT_ENV_FREESTANDING_H

#include <stddef.h>
#include <sys/syscall.h>

#ifndef __x86_64__
#error "bisect-env runs trials on x86-64 only"
#endif

/* Returns minus errno on failure. */
static inline long system_call(long number, long a, long b, long c, long d) {
  register long fourth __asm__("r10") = d;
  long result;
  __asm__ volatile("syscall" : "=a"(result) : "a"(number), "D"(a), "S"(b), "d"(c), "r"(fourth) : "rcx", "r11", "memory");
  return result;
}

#define FOUR_ARGUMENTS(number, a, b, c, d, ...) system_call(number, (long)(a), (long)(b), (long)(c), (long)(d))
#define SYS(name, ...) FOUR_ARGUMENTS(SYS_##name, __VA_ARGS__, 0, 0, 0, 0)

/* Each append stops at `end`, and returns the new end of the text. */
static inline char *append(char *at, const char *end, const char *text) {
  while (*text && at < end) *at++ = *text++;
  return at;
}

static inline char *append_number(char *at, const char *end, unsigned long number) {
  if (number >= 10) at = append_number(at, end, number / 10);
  if (at < end) *at++ = (char)('0' + number % 10);
  return at;
}

static inline long leading_number(const char *text) {
  long number = 0;
  while (*text >= '0' && *text <= '9') number = number * 10 + (*text++ - '0');
  return number;
}

#endif
