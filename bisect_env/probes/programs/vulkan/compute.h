/* Pipelines, buffers and dispatches on `gpu`. Nothing is destroyed: after an error the device may still be using it. */
#pragma once

#include "device.h"
#include "module.h"

enum { PUSH_BYTES = 128 }; /* what every device has */

typedef struct {
  void *handle;
  void *data; /* mapped, and coherent */
  size_t size;
} Buffer;

typedef struct {
  const Constant *constants;
  size_t constant_count;
  uint32_t sub_group_size; /* 0 leaves it to the driver */
  bool full_sub_groups, statistics;
} PipelineOptions;

typedef struct {
  void *handle, *layout, *set_layout, *set;
  Interface interface;
} Pipeline;

/* Finds `gpu`, and opens it with the features that a compute shader may use. */
void open_gpu(void);
Buffer make_buffer(size_t size);
Pipeline make_pipeline(Module module, PipelineOptions options);
/* Binding n gets buffers[n]. */
void bind_buffers(Pipeline *pipeline, const Buffer *buffers, size_t count);
/* Of a pipeline that was made with `statistics`. Drivers need not have any. */
VkPipelineExecutableStatisticKHR *statistics_of(const Pipeline *pipeline, uint32_t *count);

void *begin_commands(void);
/* Later dispatches and the host see what it writes. */
void add_dispatch(void *commands, const Pipeline *pipeline, const void *push, size_t push_size,
                  const uint32_t groups[3]);
void end_commands(void *commands);
void submit_and_wait(void *commands);
