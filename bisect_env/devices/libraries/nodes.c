/* Preloaded where /dev/dri may hold more than the trial's GPU: of its nodes, only $BISECT_ENV_NODES can be opened.
 *
 * Drivers find GPUs by opening nodes, so this chooses by identity where their own masks would go by position.
 * ROCm reaches all Radeons through one node, and passes over each whose render node it cannot open.
 */
#define _GNU_SOURCE
#include "nodes.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FOLDER "/dev/dri/"

/* The variable lists file names, such as renderD128, each with a colon on either side. */
static int is_chosen(const char *path) {
  char target[PATH_MAX] = "", wanted[NAME_MAX + 3] = ":";
  if (readlink(path, target, sizeof target - 1) > 0) path = target;
  strncat(wanted, basename(path), NAME_MAX);
  return strstr(getenv("BISECT_ENV_NODES") ?: "", strcat(wanted, ":")) != NULL;
}

__attribute__((weak)) int open_virtual_node(const char *path, int flags) { return errno = ENOENT, -1; }

static int open_path(const char *path, int flags, int mode) {
  static int (*next)(const char *, int, ...);
  if (!next) next = dlsym(RTLD_NEXT, "open64");
  bool is_node = !strncmp(path, FOLDER, strlen(FOLDER)) || !strcmp(path, ROCM_NODE);
  if (is_node && !(flags & O_DIRECTORY) && !is_chosen(path)) return open_virtual_node(path, flags);
  return next(path, flags, mode);
}

#pragma GCC visibility push(default)

int open(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  int mode = va_arg(arguments, int);
  va_end(arguments);
  return open_path(path, flags, mode);
}

/* What a fortified program calls. */
int __open_2(const char *path, int flags) { return open_path(path, flags, 0); }

int open64(const char *path, int flags, ...) __attribute__((alias("open"), nonnull(1)));
int __open64_2(const char *path, int flags) __attribute__((alias("__open_2")));
