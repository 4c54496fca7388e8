/* An LD_AUDIT module that writes down what the dynamic loader really does, in every process of a trial.
 *
 * Records go to the file that BISECT_ENV_WITNESS names, one write each, so they survive any crash and processes do not
 * mix them. Each has four fields, ended by zero bytes:
 *
 *   P  pid  ""       real path   a program started
 *   L  pid  path     real path   a library was mapped
 *   A  pid  name     path        a library was asked for, by the object at path ("" is the program)
 *
 * The stand-ins for a GPU add one more kind, which a script around the probe cannot swallow as it can their output:
 *
 *   U  pid  reason   ""          the trial is untestable
 *   U  pid  ""       reason      it is so unless the process withdraws this, with a record that has neither
 *
 * BISECT_ENV_HIDDEN lists, parted by colons, what must not be found: absolute paths, and beginnings of file names.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>

#include "../freestanding.h"

#define PATH_SIZE 4096

/* Copies, since a program may overwrite its environment. The loader's lock guards the buffers below. */
static char log_path[PATH_SIZE], hidden[1 << 16];

static void copy_variable(char **environment, const char *name, char *to, size_t size) {
  for (; *environment; environment++) {
    const char *entry = *environment, *wanted = name;
    while (*wanted && *entry == *wanted) entry++, wanted++;
    if (!*wanted) *append(to, to + size - 1, entry) = 0;
  }
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
  copy_variable(environment, "BISECT_ENV_WITNESS=", log_path, sizeof log_path);
  copy_variable(environment, "BISECT_ENV_HIDDEN=", hidden, sizeof hidden);
}

/* The log is opened anew each time: a descriptor left open would change what the program sees. */
static void record(const char *kind, const char *first, const char *second) {
  static char text[2 * PATH_SIZE + 64];
  char *at = append(text, text + 1, kind);
  *at++ = 0;
  at = append_number(at, at + 20, SYS(getpid, 0));
  *at++ = 0;
  at = append(at, at + PATH_SIZE, first);
  *at++ = 0;
  at = append(at, at + PATH_SIZE, second);
  *at++ = 0;
  long log = SYS(open, log_path, O_WRONLY | O_APPEND | O_CLOEXEC);
  if (log < 0) return;
  SYS(write, log, text, at - text);
  SYS(close, log);
}

static const char *real_path(const char *path) {
  static char link[64], real[PATH_SIZE];
  long file = SYS(open, path, O_PATH | O_CLOEXEC);
  if (file < 0) return path;
  *append_number(append(link, link + 32, "/proc/self/fd/"), link + 63, file) = 0;
  long size = SYS(readlink, link, real, sizeof real - 1);
  SYS(close, file);
  if (size <= 0) return path;
  real[size] = 0;
  return real;
}

static const char *file_name(const char *path) {
  const char *name = path;
  for (; *path; path++)
    if (*path == '/') name = path + 1;
  return name;
}

static int is_hidden(const char *path) {
  const char *real = hidden[0] && path != file_name(path) ? real_path(path) : path;
  for (const char *rule = hidden; *rule; rule += *rule == ':') {
    int whole = *rule == '/';
    const char *text = whole ? real : file_name(path);
    while (*rule && *rule != ':' && *rule == *text) rule++, text++;
    if ((!*rule || *rule == ':') && !(whole && *text)) return 1;
    while (*rule && *rule != ':') rule++;
  }
  return 0;
}

/* Version 1 is the one that every glibc knows, and it has all that is used here. */
unsigned la_version(unsigned version) { return 1; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  if (flag == LA_SER_ORIG) record("A", name, ((struct link_map *)*cookie)->l_name);
  return is_hidden(name) ? NULL : (char *)name;
}

unsigned la_objopen(struct link_map *map, Lmid_t space, uintptr_t *cookie) {
  if (!map->l_name[0])
    record("P", "", real_path("/proc/self/exe"));
  else if (map->l_name != file_name(map->l_name)) /* the vDSO has a name but no file */
    record("L", map->l_name, real_path(map->l_name));
  return 0;
}
