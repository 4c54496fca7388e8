/* The node is one sparse file in memory. Each buffer is a stretch of it, so the driver's own mmap needs no help. */
#include "kernel_driver.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../../freestanding.h"

#define NODE_SIZE (1ull << 46)
#define ALIGNMENT (1ull << 16)
#define ADDRESS_MASK ((1ull << 48) - 1) /* addresses come both with and without their sign extended */

struct binding {
  int client;
  uint32_t vm;
  uint64_t address, size;
  char *memory;
};

static int node = -1;
static struct stat node_status;
static uint64_t next_offset = ALIGNMENT, used;
static struct buffer *buffers;
static struct binding *bindings;
static size_t buffer_count, binding_count;

int memory_open(int flags) {
  if (node < 0) {
    node = SYS(memfd_create, "bisect-env virtual GPU", MFD_CLOEXEC);
    if (node < 0 || ftruncate(node, NODE_SIZE) || SYS(fstat, node, &node_status))
      untestable("the virtual GPU could not get its memory");
  }
  return fcntl(node, flags & O_CLOEXEC ? F_DUPFD_CLOEXEC : F_DUPFD, 0);
}

bool memory_is_node(int descriptor) {
  struct stat status = {0};
  return node >= 0 && !SYS(fstat, descriptor, &status) && status.st_ino == node_status.st_ino &&
         status.st_dev == node_status.st_dev;
}

uint32_t buffer_wrap(void *memory, uint64_t size) {
  *APPEND(buffers, buffer_count) = (struct buffer){memory, size};
  return buffer_count;
}

int buffer_create(uint64_t size, uint32_t *handle) {
  void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, node, next_offset);
  if (memory == MAP_FAILED || next_offset + size > NODE_SIZE) untestable("the virtual GPU ran out of memory");
  *handle = buffer_wrap(memory, size);
  buffers[*handle - 1].offset = next_offset;
  next_offset += (size + ALIGNMENT - 1) & -ALIGNMENT;
  used += size;
  return 0;
}

const struct buffer *buffer_find(uint32_t handle) {
  return handle - 1 < buffer_count && buffers[handle - 1].memory ? &buffers[handle - 1] : NULL;
}

uint64_t memory_used(void) { return used < MEMORY_SIZE ? used : MEMORY_SIZE; }

int buffer_close(uint32_t handle) {
  const struct buffer *buffer = buffer_find(handle);
  if (!buffer) return -EINVAL;
  for (size_t i = binding_count; i--;)
    if ((uint64_t)(bindings[i].memory - buffer->memory) < buffer->size) bindings[i] = bindings[--binding_count];
  if (buffer->offset) {
    munmap(buffer->memory, buffer->size);
    fallocate(node, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, buffer->offset, buffer->size);
    used -= buffer->size;
  }
  buffers[handle - 1].memory = NULL;
  return 0;
}

/* A binding that is hit goes as a whole. Commands that needed the rest of it stall, which is never a wrong answer. */
void memory_unbind(int client, uint32_t vm, uint64_t address, uint64_t size) {
  address &= ADDRESS_MASK;
  for (size_t i = binding_count; i--;) {
    struct binding *bound = &bindings[i];
    if (bound->client == client && bound->vm == vm && bound->address < address + size &&
        address < bound->address + bound->size)
      *bound = bindings[--binding_count];
  }
}

void memory_bind(int client, uint32_t vm, uint64_t address, uint64_t size, char *memory) {
  memory_unbind(client, vm, address, size);
  if (memory) *APPEND(bindings, binding_count) = (struct binding){client, vm, address & ADDRESS_MASK, size, memory};
}

/* The driver gives a buffer one address in all of its VMs, so any of them may answer. */
void *memory_at(int client, uint64_t address, size_t size) {
  address &= ADDRESS_MASK;
  for (size_t i = binding_count; i--;) {
    struct binding *bound = &bindings[i];
    if (bound->client == client && address >= bound->address && address + size <= bound->address + bound->size)
      return bound->memory + (address - bound->address);
  }
  return NULL;
}
