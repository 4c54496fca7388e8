/* The probe `vulkan`: is the device there, with the extensions, limits, sub-group sizes and matrix shapes asked for? */
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../c/outcome.h"
#include "device.h"

static const char *missing = "";

static const char *joined(const char *list, const char *item) { return text("%s%s%s", list, *list ? ", " : "", item); }

static void require(bool met, const char *what) {
  if (!met) missing = joined(missing, what);
}

static const char *yes_or_no(bool answer) { return answer ? "yes" : "no"; }

static const char *type_name(uint32_t type) {
  static const char *const names[] = {"f16", "f32", "f64", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64"};
  switch (type) {
  case VK_COMPONENT_TYPE_BFLOAT16_KHR: return "bf16";
  case VK_COMPONENT_TYPE_FLOAT8_E4M3_EXT: return "e4m3";
  case VK_COMPONENT_TYPE_FLOAT8_E5M2_EXT: return "e5m2";
  default: return type < LENGTH(names) ? names[type] : text("%u", type);
  }
}

/* Each as MxNxK:A/B/C, and once: drivers repeat a shape for each scope and way to saturate. */
static const char *matrix_shapes(void) {
  if (!has_extension("VK_KHR_cooperative_matrix")) return "";
  uint32_t count = 0;
  CHECKED(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, gpu.handle, &count, NULL);
  VkCooperativeMatrixPropertiesKHR *shapes = zeroed(count, sizeof *shapes);
  for (uint32_t i = 0; i < count; i++) shapes[i].sType = VK_STRUCTURE_TYPE_COOPERATIVE_MATRIX_PROPERTIES_KHR;
  CHECKED(vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR, gpu.handle, &count, shapes);
  const char *list = "";
  for (const VkCooperativeMatrixPropertiesKHR *it = shapes; it < shapes + count; it++) {
    const char *shape = text("%ux%ux%u:%s/%s/%s", it->MSize, it->NSize, it->KSize, type_name(it->AType),
                             type_name(it->BType), type_name(it->CType));
    if (!strstr(text(" %s,", list), text(" %s,", shape))) list = joined(list, shape);
  }
  return list;
}

static const char *sub_group_sizes(void) {
  const char *list = "";
  for (uint32_t size = gpu.smallest_sub_group; size && size <= gpu.largest_sub_group; size *= 2)
    list = joined(list, text("%u", size));
  return list;
}

static bool any_matches(const char *list, const char *pattern) {
  for (char **item = split(list, ", "); *item; item++)
    if (!fnmatch(pattern, *item, 0)) return true;
  return false;
}

static void describe(const char *shapes) {
  const uint32_t version = gpu.properties.apiVersion;
  const VkPhysicalDeviceLimits *limits = &gpu.properties.limits;
  fact("name", "%s", gpu.properties.deviceName);
  fact("driver", "%s", gpu.driver.driverName);
  fact("driver version", "%s", gpu.driver.driverInfo);
  fact("Vulkan version", "%u.%u.%u", version >> 22, version >> 12 & 0x3ff, version & 0xfff);
  fact("extensions", "%u", gpu.extension_count);
  fact("sub group sizes", "%s", sub_group_sizes());
  fact("cooperative matrices", "%s", *shapes ? shapes : "none");
  fact("maxComputeSharedMemorySize", "%u", limits->maxComputeSharedMemorySize);
  fact("maxComputeWorkGroupInvocations", "%u", limits->maxComputeWorkGroupInvocations);
  fact("maxStorageBufferRange", "%u", limits->maxStorageBufferRange);
  fact("fp16", "%s", yes_or_no(gpu.features12.shaderFloat16));
  fact("fp64", "%s", yes_or_no(gpu.features.features.shaderFloat64));
  fact("int8", "%s", yes_or_no(gpu.features12.shaderInt8));
  fact("int64", "%s", yes_or_no(gpu.features.features.shaderInt64));
}

/* `since` lists the Vulkan version and the extensions, any of which brings a structure. */
static bool has_any(const char *since) {
  for (char **one = split(since, ","); *one; one++) {
    unsigned major, minor;
    if (sscanf(*one, "%u.%u", &major, &minor) == 2 ? has_version(major, minor) : has_extension(*one)) return true;
  }
  return false;
}

/* A long double holds every 64-bit integer exactly. `format` is that of Python's struct. */
static long double read_limit(uint32_t structure_type, size_t offset, char format) {
  union {
    struct { CHAINED; } head;
    char bytes[4096];
  } structure = {.bytes = {0}};
  structure.head.sType = structure_type;
  if (structure_type == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2)
    CALL(vkGetPhysicalDeviceProperties2, gpu.handle, &structure);
  else
    read_properties(&structure);
  union { uint32_t narrow; int32_t with_sign; uint64_t wide; float real; } value;
  memcpy(&value, structure.bytes + offset % (sizeof structure - sizeof value), sizeof value);
  switch (format) {
  case 'Q': return value.wide;
  case 'i': return value.with_sign;
  case 'f': return value.real;
  default: return value.narrow;
  }
}

/* A line is as ../../vulkan_options.py writes it. Returns why the limit cannot be read, or NULL. */
static const char *check_limit(const char *line) {
  char name[128], relation[3], format, since[256];
  long double wanted;
  unsigned structure_type, offset;
  const int parts =
      sscanf(line, "%127s %2s %Lf %u %u %c %255s", name, relation, &wanted, &structure_type, &offset, &format, since);
  if (parts != 7) finish(UNTESTABLE, "a limit must be given as the option limit, and not in PROBE_LIMIT");
  if (!has_any(since)) return text("the device has no %s, which comes with %s", name, since);
  const long double value = read_limit(structure_type, offset, format);
  if (format == 'f') wanted = (float)wanted;
  fact(name, "%.20Lg", value);
  const bool met = value == wanted ? strchr(relation, '=') && *relation != '!'
                                   : *relation == '!' || *relation == (value < wanted ? '<' : '>');
  require(met, text("%s %s %.20Lg", name, relation, wanted));
  return NULL;
}

int main(void) {
  find_gpu();
  const char *shapes = matrix_shapes(), *unreadable = NULL;
  describe(shapes);
  for (char **name = split(variable("PROBE_EXTENSION"), "\n"); *name; name++) {
    fact(*name, "%s", yes_or_no(has_extension(*name)));
    require(has_extension(*name), *name);
  }
  for (char **size = split(variable("PROBE_SUB_GROUP_SIZE"), "\n"); *size; size++)
    require(any_matches(sub_group_sizes(), *size), text("sub-group size %s", *size));
  for (char **pattern = split(variable("PROBE_COOPERATIVE_MATRIX"), "\n"); *pattern; pattern++)
    require(any_matches(shapes, *pattern), text("cooperative matrix %s", *pattern));
  for (char **line = split(variable("PROBE_LIMIT"), "\n"); *line; line++) unreadable = check_limit(*line) ?: unreadable;
  if (*missing) finish(WRONG, "the device lacks: %s", missing);
  /* A driver that does not have a limit at all is another matter than one that has it wrong. */
  if (unreadable) finish(UNTESTABLE, "%s", unreadable);
  return PASS;
}
