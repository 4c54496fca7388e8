/* What the stand-ins share: the GPU that they play, and the way to say that a probe asked for more. */
#ifndef BISECT_ENV_STAND_IN_H
#define BISECT_ENV_STAND_IN_H

#define _GNU_SOURCE
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Begins a reason that holds for every virtual GPU: the probe needs kernels to run. The witness reads it. */
#define EXECUTES "\1"

/* The libraries are built with hidden symbols, so that none of theirs collides with the probe's. */
#define EXPORT __attribute__((visibility("default")))

struct gpu {
  uint32_t pci_id, revision;
  uint32_t architecture, release, stepping; /* the IP version */
  uint32_t discrete, cores, narrowest_sub_group;
  char name[128];
};

extern struct gpu gpu;

/* Reads the numbers that a variable begins with, each followed by a space, and gives the rest of it. */
const char *read_numbers(const char *variable, uint32_t *numbers, size_t count);

/* Fills `gpu` from $BISECT_ENV_VIRTUAL_GPU, which holds the numbers above in order and then the name. */
void identify(void);

/* Tells the witness why the trial is untestable, since a probe's script may swallow both output and exit code.
 * A `final` reason stands. A `pending` one stands unless this process later gives an empty one. */
void testify(const char *final, const char *pending);

/* Ends the process as untestable. Whatever a stand-in lacks must never look like a vendor's result. */
__attribute__((noreturn, format(printf, 1, 2))) void untestable(const char *format, ...);

#endif
