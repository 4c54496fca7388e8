#include "statistics.h"

#include <string.h>
#include <strings.h>

#include "../c/outcome.h"

/* The probe's own name for what drivers and their releases call differently. Several of one driver are added up. */
static const char *own_name(const char *name) {
  static const struct {
    const char *theirs, *own;
  } names[] = {
      {"Instructions", "instructions"},   {"Instruction Count", "instructions"},
      {"VGPRs", "registers"},             {"Max live registers", "registers"},   {"Register Count", "registers"},
      {"Spilled VGPRs", "spills"},        {"Spilled SGPRs", "spills"},
      {"Spills", "spills"},               {"Spill Count", "spills"},
      {"Code size", "code-size"},         {"Binary Size", "code-size"},
      {"Cycles", "cycles"},               {"Cycle Count", "cycles"},             {"Latency", "cycles"},
  };
  for (size_t i = 0; i < LENGTH(names); i++)
    if (!strcasecmp(name, names[i].theirs)) return names[i].own;
  return name;
}

static double value_of(const VkPipelineExecutableStatisticKHR *statistic) {
  const union { uint64_t whole; uint32_t truth; double real; } value = {statistic->value};
  if (statistic->format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_BOOL32_KHR) return value.truth;
  return statistic->format == VK_PIPELINE_EXECUTABLE_STATISTIC_FORMAT_FLOAT64_KHR ? value.real : (int64_t)value.whole;
}

/* False if no statistic goes by that name. */
static bool add_up(const VkPipelineExecutableStatisticKHR *all, uint32_t count, const char *name, double *sum) {
  bool found = false;
  *sum = 0;
  for (uint32_t i = 0; i < count; i++) {
    if (strcasecmp(name, own_name(all[i].name)) && strcasecmp(name, all[i].name)) continue;
    *sum += value_of(&all[i]);
    found = true;
  }
  return found;
}

void report_statistics(const Pipeline *pipeline, const char *wanted) {
  static const char *const shared[] = {"instructions", "registers", "spills", "code-size", "cycles"};
  uint32_t count;
  double sum;
  const VkPipelineExecutableStatisticKHR *all = statistics_of(pipeline, &count);
  for (uint32_t i = 0; i < count; i++) say("the driver's %s: %.15g", all[i].name, value_of(&all[i]));
  for (size_t i = 0; i < LENGTH(shared); i++)
    if (add_up(all, count, shared[i], &sum)) fact(shared[i], "%.15g", sum);
  if (!*wanted) return;
  if (!count) finish(UNTESTABLE, "this driver gives no statistics");
  if (!add_up(all, count, wanted, &sum)) finish(UNTESTABLE, "this driver has no statistic '%s'", wanted);
  say("measured: %.15g", sum);
}
