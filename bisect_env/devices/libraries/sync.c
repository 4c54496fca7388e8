/* Sync objects, which are behind Vulkan's fences and semaphores.
 *
 * A submission that signals one has either ended when its call returns, or ended the process as untestable. So no
 * fence is ever pending: an object has a signalled fence, or none yet.
 */
#include "kernel_driver.h"

#include <sys/eventfd.h>
#include <time.h>

enum {
  CREATE = 0xbf,
  DESTROY = 0xc0,
  HANDLE_TO_FD = 0xc1,
  FD_TO_HANDLE = 0xc2,
  WAIT = 0xc3,
  RESET = 0xc4,
  SIGNAL = 0xc5,
  TIMELINE_WAIT = 0xca,
  QUERY = 0xcb,
  TRANSFER = 0xcc,
  TIMELINE_SIGNAL = 0xcd,
};
enum { CREATE_SIGNALLED = 1, AS_SYNC_FILE = 1, AT_POINT = 2 };
enum { WAIT_ALL = 1, WAIT_FOR_SUBMIT = 2, WAIT_AVAILABLE = 4 };

/* The arguments of the calls, each up to its last field that matters here. */
struct create {
  uint32_t handle, flags;
};
struct file {
  uint32_t handle, flags;
  int32_t descriptor;
  uint64_t point; /* only with AT_POINT */
};
struct wait {
  uint32_t *handles;
  int64_t deadline;
  uint32_t count, flags, first_signalled;
};
struct timeline_wait {
  uint32_t *handles;
  uint64_t *points;
  int64_t deadline;
  uint32_t count, flags, first_signalled;
};
struct list {
  uint32_t *handles, count;
};
struct timeline_list {
  uint32_t *handles;
  uint64_t *points;
  uint32_t count;
};
struct transfer {
  uint32_t source, target;
  uint64_t source_point, target_point;
  uint32_t flags;
};

struct object {
  bool signalled;
  uint64_t point;
};

static struct object *objects;
static size_t object_count;

static struct object *find(uint32_t handle) {
  if (handle - 1 >= object_count) lacks("the sync object", handle);
  return &objects[handle - 1];
}

/* Point zero stands for an object that is no timeline. */
void sync_signal(uint32_t handle, uint64_t point) {
  struct object *object = find(handle);
  object->signalled = true;
  if (!point || point > object->point) object->point = point;
}

static bool has_reached(uint32_t handle, uint64_t point) {
  return find(handle)->signalled && find(handle)->point >= point;
}

static bool is_past(int64_t deadline) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * (int64_t)NANOSECONDS + time.tv_nsec >= deadline;
}

/* Another thread may signal while this one naps. */
static int await(struct timeline_wait *call) {
  for (;; nap()) {
    uint32_t reached = 0;
    for (uint32_t i = call->count; i--;)
      if (has_reached(call->handles[i], call->points ? call->points[i] : 0)) reached++, call->first_signalled = i;
    if (reached == call->count) return 0;
    if (!(call->flags & (WAIT_FOR_SUBMIT | WAIT_AVAILABLE))) return -EINVAL;
    if (reached && !(call->flags & WAIT_ALL)) return 0;
    if (is_past(call->deadline)) return -ETIME;
  }
}

static int await_binary(struct wait *call) {
  struct timeline_wait general = {call->handles, NULL, call->deadline, call->count, call->flags};
  int result = await(&general);
  call->first_signalled = general.first_signalled;
  return result;
}

static int transfer(struct transfer *call) {
  if (!has_reached(call->source, call->source_point)) return -EINVAL;
  sync_signal(call->target, call->target_point);
  return 0;
}

int ready_descriptor(int32_t *descriptor) { return (*descriptor = eventfd(1, EFD_CLOEXEC)) < 0 ? -errno : 0; }

/* A sync file holds one fence, and so is signalled. An object that two processes share would have to be followed. */
static int exchange(unsigned number, struct file *call) {
  if (!(call->flags & AS_SYNC_FILE)) lacks("shared sync objects, in the DRM ioctl", number);
  uint64_t point = call->flags & AT_POINT ? call->point : 0;
  if (number == HANDLE_TO_FD) return has_reached(call->handle, point) ? ready_descriptor(&call->descriptor) : -EINVAL;
  sync_signal(call->handle, point);
  return 0;
}

int sync_call(unsigned number, void *argument) {
  struct list *list = argument;
  struct timeline_list *timelines = argument;
  switch (number) {
    case CREATE: {
      struct create *call = argument;
      APPEND(objects, object_count)->signalled = call->flags & CREATE_SIGNALLED;
      call->handle = object_count;
      return 0;
    }
    case DESTROY: return 0; /* no handle is given twice */
    case HANDLE_TO_FD:
    case FD_TO_HANDLE: return exchange(number, argument);
    case WAIT: return await_binary(argument);
    case TIMELINE_WAIT: return await(argument);
    case TRANSFER: return transfer(argument);
    case RESET:
      for (uint32_t i = 0; i < list->count; i++) *find(list->handles[i]) = (struct object){0};
      return 0;
    case SIGNAL:
      for (uint32_t i = 0; i < list->count; i++) sync_signal(list->handles[i], 0);
      return 0;
    case TIMELINE_SIGNAL:
      for (uint32_t i = 0; i < timelines->count; i++) sync_signal(timelines->handles[i], timelines->points[i]);
      return 0;
    case QUERY:
      for (uint32_t i = 0; i < timelines->count; i++) timelines->points[i] = find(timelines->handles[i])->point;
      return 0;
  }
  lacks("the DRM ioctl", number);
}
