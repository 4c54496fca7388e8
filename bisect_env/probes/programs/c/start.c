/* Makes a program of a shared object. An ordinary program would ask for the glibc that it was built against. */
#include <stdio.h>
#include <unistd.h>

const char interpreter[] __attribute__((used, section(".interp"))) = "/lib64/ld-linux-x86-64.so.2";

int main(void);

__attribute__((noreturn, force_align_arg_pointer)) void start(void) {
  const int code = main();
  fflush(NULL);
  _exit(code);
}
