/* A shader's arguments, and whether its buffers hold what they should. */
#pragma once

#include <stddef.h>

typedef struct {
  char format;                      /* as in Python's struct */
  size_t item_size, count;          /* a scalar has a count of 0 */
  unsigned char *values, *expected; /* NULL when nothing is expected */
} Argument;

/* From a line as ../../arguments.py writes it. */
Argument read_argument(const char *line);
/* Ends the probe at the first wrong item. `position` counts from 1. */
void check_argument(const Argument *argument, size_t position, const unsigned char *got, double tolerance);
