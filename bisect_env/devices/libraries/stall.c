/* Once an engine has stalled, the only result that the process can honestly give is to leave at once with success:
 * it compiled and submitted, and that was all it set out to do.
 *
 * A process that stays is waiting for results, whether in an ioctl, in the driver's spin loop or in one of its own.
 * One that fails may have read results that were never computed. Both are untestable.
 *
 * Under Mesa the stall ends the process at once. Vulkan compiles without submitting, so a submission is there to run,
 * and its buffers are mapped: a program can print them with no wait, and exit with 0.
 */
#include "kernel_driver.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "../../freestanding.h"

#define NEEDS_EXECUTION \
  EXECUTES "the probe needs the GPU to execute, and a virtual GPU only compiles: use a real device"
#define TIME_TO_LEAVE (2 * NANOSECONDS)
#define TIME_TO_CLEAN_UP (NANOSECONDS / 4)

static pid_t owner;       /* a forked child has no part in this */
static uint64_t deadline; /* zero until the stall */
static bool passed;

void needs_execution(void) { untestable(NEEDS_EXECUTION); }

static void on_abort(int signal) { needs_execution(); }

void stall_begin(void) {
  if (serves_mesa()) needs_execution();
  if (deadline) return;
  deadline = now() + TIME_TO_LEAVE;
  testify("", NEEDS_EXECUTION); /* in case the process is killed first */
  struct sigaction present;
  if (!sigaction(SIGABRT, NULL, &present) && present.sa_handler == SIG_DFL)
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = on_abort}, NULL);
}

void stall_check(void) {
  if (!deadline || now() < deadline) return;
  if (!passed) needs_execution();
  SYS(exit_group, 0); /* the driver's own clean-up is what waits */
}

static void leave(int status, bool flush) {
  static const char note[] = "\nbisect-env note: compiled and submitted, not executed\n";
  if (owner != getpid() || !try_lock()) return;
  engines_run();
  bool stalled = deadline && !passed;
  if (stalled && status == 0) {
    passed = true;
    deadline = now() + TIME_TO_LEAVE;
  }
  release_lock();
  if (!stalled) return;
  if (flush) fflush(NULL);
  if (status) needs_execution();
  testify("", "");
  SYS(write, 2, note, sizeof note - 1);
  deadline = now() + TIME_TO_CLEAN_UP;
}

static void before_clean_up(int status, void *unused) { leave(status, true); }

/* Handlers run last to first, so this one comes before those of the libraries that opened the node. */
void stall_prepare(void) {
  owner = getpid();
  on_exit(before_clean_up, NULL);
}

EXPORT void _exit(int status) {
  leave(status, false);
  for (;;) SYS(exit_group, status);
}

EXPORT void _Exit(int status) { _exit(status); }
