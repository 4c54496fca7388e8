/* What the two halves of the guest's only program share: init.c talks to the host, trial.c contains one command. */
#ifndef BISECT_ENV_INIT_H
#define BISECT_ENV_INIT_H

#include <stddef.h>

#define SHARE_OPTIONS "trans=virtio,version=9p2000.L,msize=512000"

/* Strings that end in NUL, one after another. The first byte of each says what the rest is; guest.py lists them. */
struct job {
    char *fields;
    size_t size;
};

/* In memory that a trial's first process shares with init. */
struct ending {
    int status;
    double wall, cpu;
};

/* Where `check` complains: the console in init, a pipe to init in a trial that is being set up. */
extern int complaints;

/* Pass `result` through unless it is negative; then say what failed and exit. */
long check(long result, const char *doing, const char *subject);

/* Become the first process of the job's namespaces, run its command, fill in `ending` and exit. */
_Noreturn void run_trial(struct job job, struct ending *ending);

#endif
