/* An LD_AUDIT module that gives a program a layer's library, whichever copy of that name it asks for.
 *
 * A search path does not reach a program whose RPATH, or whose own code, names another copy. A preload would, but it
 * loads the library into every process, whether that uses it or not.
 *
 * BISECT_ENV_REDIRECT lists the libraries' paths, parted by colons.
 */
#define _GNU_SOURCE
#include <link.h>

#include "../freestanding.h"

static char paths[1 << 15]; /* each ends with a zero byte, and an empty one ends the list */

static const char *skip(const char *text, const char *prefix) {
  while (*prefix && *text == *prefix) text++, prefix++;
  return *prefix ? NULL : text;
}

static const char *file_name(const char *path) {
  const char *name = path;
  for (; *path; path++)
    if (*path == '/') name = path + 1;
  return name;
}

__attribute__((constructor)) static void start(int count, char **arguments, char **environment) {
  for (; *environment; environment++) {
    const char *listed = skip(*environment, "BISECT_ENV_REDIRECT=");
    for (char *at = paths; listed && *listed && at < paths + sizeof paths - 2; listed++)
      *at++ = *listed == ':' ? 0 : *listed;
  }
}

unsigned la_version(unsigned version) { return 1; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
  for (char *path = paths; flag == LA_SER_ORIG && *path; path++) {
    const char *rest = skip(file_name(name), file_name(path));
    if (rest && !*rest) return path;
    while (*path) path++;
  }
  return (char *)name;
}
