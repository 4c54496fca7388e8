/* The stack's own programs and libraries. */
#pragma once

#include <stdbool.h>

/* Starts a process that does `work` and exits with 0. False if it ended in any other way, such as a crash. */
bool succeeds(const char *name, void (*work)(const void *), const void *argument);
/* Runs a program from PATH. Without it the trial is untestable, and is told to add `component`. */
bool run_tool(const char *command[], const char *options, const char *component);
/* A path in the trial's temporary folder where no file is. */
char *temporary(const char *name);
/* `environment` is glslc's name for the Vulkan version. `options` come last, so they can name another. */
bool run_glslc(const char *source, const char *environment, const char *options, const char *output);

/* One of `names`, in which %d stands for any major version. NULL if the stack has none. */
void *open_library(const char *const names[]);
