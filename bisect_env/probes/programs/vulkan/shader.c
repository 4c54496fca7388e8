/* The probe `shader`: does a compute shader compile, and give the right values? */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/outcome.h"
#include "arguments.h"
#include "compute.h"
#include "statistics.h"

typedef struct {
  Argument *items;
  size_t count;
} Arguments;

static Module load_module(void) {
  const char *file = variable("PROBE_FILE");
  if (!variable_is("PROBE_LANGUAGE", "glsl")) return *file ? read_module(file) : step_module();
  return compile_module(*file ? file : text("%s/vulkan/step.comp", variable("PROBE_DIR")), variable("PROBE_OPTIONS"));
}

static PipelineOptions pipeline_options(bool statistics) {
  Constant *constants = zeroed(strlen(variable("PROBE_CONSTANTS")), sizeof *constants), *next = constants;
  for (char **line = split(variable("PROBE_CONSTANTS"), "\n"); *line; line++, next++)
    if (sscanf(*line, "%u=%i", &next->id, (int *)&next->bits) != 2) finish(UNTESTABLE, "'%s' is not ID=VALUE", *line);
  const uint32_t size = strtoul(variable("PROBE_SUB_GROUP_SIZE"), NULL, 10);
  return (PipelineOptions){constants, next - constants, size, .statistics = statistics};
}

/* The shader still runs: a program that does not ask gets the same, and what it then gets may be the bug. */
static void note_unclaimed(const Interface *interface) {
  static const char *const names[] = {"basic",   "vote",             "arithmetic", "ballot",
                                      "shuffle", "relative shuffle", "clustered",  "quad"};
  for (size_t bit = 0; bit < LENGTH(names); bit++)
    if ((interface->sub_group_operations & ~gpu.sub_groups.supportedOperations) >> bit & 1)
      note("the shader uses %s sub-group operations, which the device does not claim", names[bit]);
}

static Arguments given_arguments(void) {
  Arguments arguments = {zeroed(strlen(variable("PROBE_ARGS")), sizeof(Argument))};
  for (char **line = split(variable("PROBE_ARGS"), "\n"); *line; line++)
    arguments.items[arguments.count++] = read_argument(*line);
  return arguments;
}

static Arguments sample_arguments(void) {
  enum { ITEMS = 1024 };
  static uint32_t values[ITEMS], expected[ITEMS], addend = 7;
  static Argument items[] = {{'I', 4, ITEMS, (unsigned char *)values, (unsigned char *)expected},
                             {'I', 4, 0, (unsigned char *)&addend}};
  for (uint32_t item = 0; item < ITEMS; item++) {
    values[item] = (item + 1) * 2654435761u;
    expected[item] = values[item] * 1664525u + addend + item;
  }
  return (Arguments){items, LENGTH(items)};
}

/* The scalars in their order, each at a multiple of its size. */
static void pack_scalars(Arguments arguments, unsigned char *push) {
  size_t used = 0;
  for (const Argument *it = arguments.items; it < arguments.items + arguments.count; it++) {
    if (it->count) continue;
    used += -used % it->item_size;
    if (used + it->item_size > PUSH_BYTES) finish(UNTESTABLE, "the scalars take more than %d bytes", PUSH_BYTES);
    memcpy(push + used, it->values, it->item_size);
    used += it->item_size;
  }
}

/* Without the option, one invocation for each item of the first buffer that is checked. */
static void choose_groups(Arguments arguments, uint32_t invocations, uint32_t groups[3]) {
  groups[0] = groups[1] = groups[2] = 1;
  if (sscanf(variable("PROBE_GROUPS"), "%u %u %u", &groups[0], &groups[1], &groups[2]) > 0) return;
  if (!invocations) finish(UNTESTABLE, "the shader computes the size of its work-group: give the option groups");
  for (const Argument *it = arguments.items; it < arguments.items + arguments.count; it++)
    if (it->expected) {
      groups[0] = (it->count + invocations - 1) / invocations;
      return;
    }
}

static void run(Pipeline *pipeline, Arguments arguments) {
  Buffer *buffers = zeroed(arguments.count, sizeof *buffers), *next = buffers;
  for (const Argument *it = arguments.items; it < arguments.items + arguments.count; it++) {
    if (!it->count) continue;
    *next = make_buffer(it->count * it->item_size);
    memcpy(next->data, it->values, next->size);
    next++;
  }
  bind_buffers(pipeline, buffers, next - buffers);

  unsigned char push[PUSH_BYTES] = {0};
  uint32_t groups[3];
  pack_scalars(arguments, push);
  choose_groups(arguments, pipeline->interface.invocations, groups);
  void *commands = begin_commands();
  add_dispatch(commands, pipeline, push, sizeof push, groups);
  end_commands(commands);
  submit_and_wait(commands);

  const double tolerance = strtod(variable("PROBE_TOLERANCE"), NULL);
  next = buffers;
  for (size_t i = 0; i < arguments.count; i++) {
    if (arguments.items[i].expected) check_argument(&arguments.items[i], i + 1, next->data, tolerance);
    if (arguments.items[i].count) next++;
  }
}

int main(void) {
  const bool executes = variable_is("PROBE_RUN", "true");
  open_gpu();
  Pipeline pipeline = make_pipeline(load_module(), pipeline_options(!executes));
  note_unclaimed(&pipeline.interface);
  if (!executes) {
    report_statistics(&pipeline, variable("PROBE_STATISTIC"));
    note("compiled, not executed");
    return PASS;
  }
  run(&pipeline, *variable("PROBE_FILE") ? given_arguments() : sample_arguments());
  finish(PASS, "the shader computed the right values");
}
