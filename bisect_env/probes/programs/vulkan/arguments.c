#include "arguments.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/outcome.h"

typedef union {
  uint64_t bits;
  float single;
  double wide;
} Item;

static size_t size_of(char format) {
  if (strchr("bB", format)) return 1;
  if (strchr("hHe", format)) return 2;
  return strchr("iIf", format) ? 4 : 8;
}

static Item whole_number(char format, int64_t number) {
  if (format == 'f') return (Item){.single = number};
  return format == 'd' ? (Item){.wide = number} : (Item){number};
}

/* Reads words up to `->` or the end, and repeats their items to fill the argument. NULL if there are none. */
static unsigned char *read_items(const Argument *argument, char **words) {
  const size_t size = argument->item_size, total = (argument->count ?: 1) * size;
  unsigned char *bytes = zeroed(total, 1);
  size_t filled = 0;
  for (; *words && strcmp(*words, "->"); words++) {
    unsigned long long first = 0, length = 1;
    int step = 0;
    const bool is_run = sscanf(*words, "%llx:%d:%llu", &first, &step, &length) == 3;
    for (uint64_t i = 0; i < length && filled < total; i++, filled += size) {
      const Item item = is_run ? whole_number(argument->format, first + i * step) : (Item){first};
      memcpy(bytes + filled, &item, size);
    }
  }
  if (!filled) return NULL;
  for (size_t at = filled; at < total; at++) bytes[at] = bytes[at - filled];
  return bytes;
}

Argument read_argument(const char *line) {
  char **words = split(line, " "), **arrow = words;
  while (*arrow && strcmp(*arrow, "->")) arrow++;
  if (!*arrow || arrow < words + 2)
    finish(UNTESTABLE, "arguments must be given as the option args, and not in PROBE_ARGS");
  Argument argument = {words[0][0], size_of(words[0][0]), strtoul(words[1], NULL, 10)};
  argument.values = read_items(&argument, words + 2);
  argument.expected = read_items(&argument, arrow + 1);
  if (argument.values) return argument;
  /* An output starts as anything but what is expected, so that a shader which does nothing is caught. */
  argument.values = zeroed(argument.count, argument.item_size);
  for (size_t at = 0; argument.expected && at < argument.count * argument.item_size; at++)
    argument.values[at] = ~argument.expected[at];
  return argument;
}

static double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  double size = (exponent ? (1024.0 + fraction) * (1 << (exponent - 1)) : fraction) / (1 << 24);
  if (exponent == 31) size = fraction ? NAN : INFINITY;
  return bits >> 15 ? -size : size;
}

/* A long double holds every type's values exactly. */
static long double number_at(const Argument *argument, const unsigned char *bytes, size_t index) {
  Item item = {0};
  memcpy(&item, bytes + index * argument->item_size, argument->item_size);
  switch (argument->format) {
  case 'b': return (int8_t)item.bits;
  case 'h': return (int16_t)item.bits;
  case 'i': return (int32_t)item.bits;
  case 'q': return (int64_t)item.bits;
  case 'e': return from_half(item.bits);
  case 'f': return item.single;
  case 'd': return item.wide;
  default: return item.bits;
  }
}

/* The tolerance is relative, and absolute where 0 is expected. */
static bool agrees(long double got, long double expected, double tolerance) {
  if (got == expected || (isnan(got) && isnan(expected))) return true;
  return isfinite(expected) && fabsl(got - expected) <= tolerance * (expected == 0 ? 1 : fabsl(expected));
}

void check_argument(const Argument *argument, size_t position, const unsigned char *got, double tolerance) {
  const bool is_real = strchr("efd", argument->format);
  const int digits = !is_real ? 20 : argument->format == 'd' ? 17 : 9;
  for (size_t item = 0; item < argument->count; item++) {
    const long double have = number_at(argument, got, item), want = number_at(argument, argument->expected, item);
    if (!agrees(have, want, is_real ? tolerance : 0))
      finish(WRONG, "wrong: argument %zu: item %zu is %.*Lg, expected %.*Lg", position, item,
             digits, have, digits, want);
  }
}
