/* The GPU's command streamers, for bookkeeping only.
 *
 * A driver submits commands of its own when it starts, makes a queue or shuts down, and waits for them. Those only
 * set state, jump, wait and write markers, and are carried out here. At any other command, a kernel's launch or a copy
 * above all, the engine stalls for good. So nothing is ever reported as done that a real GPU would have computed.
 */
#include "kernel_driver.h"

enum { MEMORY_INTERFACE = 0, PIPELINE = 3, BARRIER = 5 }; /* a command's top three bits */
enum {
  MI_NOOP = 0x00,
  MI_SET_PREDICATE = 0x01,
  MI_USER_INTERRUPT = 0x02,
  MI_ARB_CHECK = 0x05,
  MI_ARB_ON_OFF = 0x08,
  MI_MEM_FENCE = 0x09,
  MI_BATCH_BUFFER_END = 0x0a,
  MI_FIRST_LONG = 0x10,
  MI_SEMAPHORE_WAIT = 0x1c,
  MI_STORE_DATA_IMM = 0x20,
  MI_LOAD_REGISTER_IMM = 0x22,
  MI_STORE_REGISTER_MEM = 0x24,
  MI_FLUSH_DW = 0x26,
  MI_BATCH_BUFFER_START = 0x31,
};
enum { PIPE_CONTROL = 0x7a00, LAST_MEDIA_STATE = 0x7004, CFE_STATE = 0x7200, WM_HZ_OP = 0x7852 }; /* the top 16 bits */
#define RESOURCE_BARRIER 0xac000003
enum { WRITE_NOTHING, WRITE_VALUE, WRITE_TIMESTAMP = 3 };
enum { GLOBAL_TIMESTAMP = 0x358, CONTEXT_TIMESTAMP = 0x3a8 }; /* within an engine's registers */
enum { DEEPEST_CALL = 4, COMMANDS_AT_A_TIME = 1 << 16 };

enum progress { RUNNING, WAITING, ENDED, STALLED };

struct engine {
  struct job job; /* its address is that of the next command */
  enum progress progress;
  uint64_t returns[DEEPEST_CALL];
  int depth;
};

static struct engine *engines; /* in the order of submission */
static size_t count;

#define BITS(word, high, low) ((word) >> (low) & ((2u << ((high) - (low))) - 1))

static uint64_t wide(const uint32_t *words) { return words[0] | (uint64_t)words[1] << 32; }

static enum progress store(struct engine *engine, uint64_t address, uint64_t value, size_t size) {
  void *target = memory_at(engine->job.client, address & ~3ull, size);
  if (!target) return STALLED;
  if (size == sizeof(uint64_t))
    __atomic_store_n((uint64_t *)target, value, __ATOMIC_RELEASE);
  else
    __atomic_store_n((uint32_t *)target, value, __ATOMIC_RELEASE);
  return RUNNING;
}

/* What a flush writes when it is done. `words` are an address and a value. */
static enum progress mark(struct engine *engine, uint32_t operation, const uint32_t *words) {
  if (operation == WRITE_NOTHING) return RUNNING;
  if (operation != WRITE_VALUE && operation != WRITE_TIMESTAMP) return STALLED;
  return store(engine, wide(words), operation == WRITE_VALUE ? wide(words + 2) : timestamp(), sizeof(uint64_t));
}

/* Only the clocks: OpenCL's events are timestamps, and no other register holds anything here. */
static enum progress store_register(struct engine *engine, const uint32_t *command) {
  uint32_t name = BITS(command[1], 11, 3) << 3, half = BITS(command[1], 2, 2), predicated = BITS(command[0], 21, 21);
  if (predicated || (name != GLOBAL_TIMESTAMP && name != CONTEXT_TIMESTAMP)) return STALLED;
  return store(engine, wide(command + 2), timestamp() >> 32 * half, sizeof(uint32_t));
}

static enum progress await(struct engine *engine, const uint32_t *command) {
  uint32_t *semaphore = memory_at(engine->job.client, wide(command + 2) & ~3ull, sizeof *semaphore);
  uint32_t comparison = BITS(command[0], 14, 12), uses_registers = BITS(command[0], 17, 16);
  if (!semaphore || uses_registers || comparison > 5) return STALLED;
  uint32_t is = __atomic_load_n(semaphore, __ATOMIC_ACQUIRE), bound = command[1];
  const bool holds[] = {is > bound, is >= bound, is < bound, is <= bound, is == bound, is != bound};
  return holds[comparison] ? RUNNING : WAITING;
}

static enum progress jump(struct engine *engine, const uint32_t *command) {
  bool comes_back = BITS(command[0], 22, 22), computed = BITS(command[0], 15, 15) || BITS(command[0], 10, 10);
  if (computed || (comes_back && engine->depth == DEEPEST_CALL)) return STALLED;
  if (comes_back) engine->returns[engine->depth++] = engine->job.address;
  engine->job.address = wide(command + 1);
  return RUNNING;
}

static enum progress memory_command(struct engine *engine, const uint32_t *command, size_t words) {
  switch (BITS(command[0], 28, 23)) {
    case MI_NOOP:
    case MI_USER_INTERRUPT:
    case MI_ARB_CHECK:
    case MI_ARB_ON_OFF:
    case MI_MEM_FENCE:
    case MI_LOAD_REGISTER_IMM: return RUNNING; /* no command that would read it back is carried out */
    case MI_STORE_REGISTER_MEM: return words == 4 ? store_register(engine, command) : STALLED;
    case MI_SET_PREDICATE: return BITS(command[0], 3, 0) ? STALLED : RUNNING;
    case MI_SEMAPHORE_WAIT: return words >= 4 ? await(engine, command) : STALLED;
    case MI_BATCH_BUFFER_START: return words >= 3 ? jump(engine, command) : STALLED;
    case MI_FLUSH_DW: return words == 5 ? mark(engine, BITS(command[0], 15, 14), command + 1) : STALLED;
    case MI_STORE_DATA_IMM:
      if (words == 5 && BITS(command[0], 21, 21)) return store(engine, wide(command + 1), wide(command + 3), 8);
      return words == 4 || words == 5 ? store(engine, wide(command + 1), command[3], 4) : STALLED;
    case MI_BATCH_BUFFER_END:
      if (!engine->depth) return ENDED;
      engine->job.address = engine->returns[--engine->depth];
      return RUNNING;
  }
  return STALLED;
}

static enum progress pipeline_command(struct engine *engine, const uint32_t *command, size_t words) {
  uint32_t name = command[0] >> 16;
  if (name == PIPE_CONTROL) return words == 6 ? mark(engine, BITS(command[1], 15, 14), command + 2) : STALLED;
  if (name == WM_HZ_OP && command[1]) return STALLED; /* it clears or resolves a depth buffer */
  bool sets_3d_state = name >> 8 == 0x78 || name >> 8 == 0x79;
  return name <= LAST_MEDIA_STATE || name == CFE_STATE || sets_3d_state ? RUNNING : STALLED;
}

static size_t length(uint32_t head) {
  if (head >> 29 == PIPELINE && BITS(head, 28, 27) == 1) return 1;
  if (head >> 29 != MEMORY_INTERFACE) return BITS(head, 7, 0) + 2;
  uint32_t name = BITS(head, 28, 23);
  return name < MI_FIRST_LONG ? 1 : (name == MI_FLUSH_DW ? BITS(head, 5, 0) : BITS(head, 7, 0)) + 2;
}

static enum progress step(struct engine *engine) {
  uint64_t address = engine->job.address;
  const uint32_t *command = memory_at(engine->job.client, address, sizeof *command);
  if (!command) return STALLED;
  size_t words = length(command[0]);
  if (!memory_at(engine->job.client, address, words * sizeof *command)) return STALLED;
  engine->job.address += words * sizeof *command;
  enum progress progress = STALLED;
  switch (command[0] >> 29) {
    case MEMORY_INTERFACE: progress = memory_command(engine, command, words); break;
    case PIPELINE: progress = pipeline_command(engine, command, words); break;
    case BARRIER: /* one with an address would signal through it */
      if (command[0] == RESOURCE_BARRIER && !wide(command + 3)) progress = RUNNING;
  }
  if (progress == WAITING) engine->job.address = address;
  return progress;
}

static bool is_on(const struct engine *engine, int client, uint64_t queue) {
  return engine->job.client == client && engine->job.queue == queue;
}

static bool is_next(size_t index) {
  for (size_t earlier = 0; earlier < index; earlier++)
    if (is_on(&engines[earlier], engines[index].job.client, engines[index].job.queue)) return false;
  return true;
}

static void retire(size_t index) { memmove(engines + index, engines + index + 1, (--count - index) * sizeof *engines); }

void engines_run(void) {
  for (size_t i = 0; i < count; i++) {
    struct engine *engine = &engines[i];
    if (engine->progress == STALLED || !is_next(i)) continue;
    int budget = COMMANDS_AT_A_TIME;
    do engine->progress = step(engine);
    while (engine->progress == RUNNING && --budget);
    if (engine->progress == ENDED && engine->job.fence &&
        store(engine, engine->job.fence, engine->job.value, sizeof(uint64_t)) == STALLED)
      engine->progress = STALLED;
    if (engine->progress == STALLED) stall_begin();
    if (engine->progress == ENDED) retire(i--);
  }
}

void engines_submit(struct job job) {
  APPEND(engines, count)->job = job;
  engines_run();
}

void engines_drop(int client, uint64_t queue) {
  engines_run();
  for (size_t i = count; i--;)
    if (is_on(&engines[i], client, queue)) retire(i);
}

void engines_require_idle(int client, uint64_t queue) {
  engines_run();
  for (size_t i = 0; i < count; i++)
    if (is_on(&engines[i], client, queue)) needs_execution();
}

bool engines_busy(int client) {
  for (size_t i = 0; i < count; i++)
    if (engines[i].job.client == client && engines[i].progress != WAITING) return true;
  return false;
}
