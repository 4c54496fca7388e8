#include "tools.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "outcome.h"

enum { NEWEST_MAJOR = 30, NOT_STARTED = 127 };

bool succeeds(const char *name, void (*work)(const void *), const void *argument) {
  const pid_t child = fork();
  if (!child) {
    work(argument);
    _exit(PASS);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) < 0) finish(UNTESTABLE, "cannot start %s", name);
  if (WIFSIGNALED(status)) note("%s crashed with signal %d", name, WTERMSIG(status));
  else if (WEXITSTATUS(status) == UNTESTABLE) _exit(UNTESTABLE);
  return status == 0;
}

static bool is_on_path(const char *program) {
  for (char **folder = split(variable("PATH"), ":"); *folder; folder++)
    if (!access(text("%s/%s", *folder, program), X_OK)) return true;
  return false;
}

static void execute(const void *words) {
  char *const *command = words;
  execvp(command[0], command);
  _exit(NOT_STARTED);
}

bool run_tool(const char *command[], const char *options, const char *component) {
  if (!is_on_path(command[0])) finish(UNTESTABLE, "the stack has no %s: add the factor %s", command[0], component);
  size_t count = 0;
  while (command[count]) count++;
  const char **words = zeroed(count + strlen(options) + 1, sizeof *words);
  memcpy(words, command, count * sizeof *words);
  for (char **option = split(options, " \t"); *option; option++) words[count++] = *option;
  if (succeeds(command[0], execute, words)) return true;
  /* One that does not suit the image fails on any input, which says nothing of this one. */
  if (!succeeds(command[0], execute, (const char *[]){command[0], "--version", NULL}))
    finish(UNTESTABLE, "this %s does not even print its version here: it may need a newer image", command[0]);
  return false;
}

char *temporary(const char *name) {
  char *path = text("%s/%d-%s", *variable("TMPDIR") ? variable("TMPDIR") : "/tmp", (int)getpid(), name);
  unlink(path);
  return path;
}

bool run_glslc(const char *source, const char *environment, const char *options, const char *output) {
  /* glslc tells a shader's stage by the file's suffix, and this one names none. */
  const char *suffix = strrchr(source, '.');
  const char *stage = suffix && strcmp(suffix, ".glsl") ? "-c" : "-fshader-stage=compute";
  const char *command[] = {"glslc", text("--target-env=%s", environment), stage, source, "-o", output, NULL};
  return run_tool(command, options, "shaderc");
}

/* `folder` ends in a slash. With an empty one the loader searches. */
static void *open_in(const char *folder, const char *const names[]) {
  for (; *names; names++)
    for (int major = NEWEST_MAJOR; major >= 0; major--) {
      const char *path = text("%s%s", folder, text(*names, major));
      if (*folder && access(path, F_OK)) continue;
      void *library = dlopen(path, RTLD_NOW);
      if (library) return library;
      const char *why = dlerror();
      if (*folder || strncmp(why, path, strlen(path))) finish(ERROR, "error while loading shared libraries: %s", why);
    }
  return NULL;
}

/* By folder before name: a layer's libnvrtc.so.12 must win over the image's libnvrtc.so.13. */
void *open_library(const char *const names[]) {
  for (char **folder = split(variable("LD_LIBRARY_PATH"), ":"); *folder; folder++) {
    void *library = open_in(text("%s/", *folder), names);
    if (library) return library;
  }
  return open_in("", names);
}
