#include "stand_in.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>

#include "../../freestanding.h"

struct gpu gpu;

/* Not sscanf: new C libraries give it a new symbol, which a trial's older one lacks. */
const char *read_numbers(const char *variable, uint32_t *numbers, size_t count) {
  const char *text = getenv(variable);
  for (size_t i = 0; i < count; i++) {
    const char *space = text ? strchr(text, ' ') : NULL;
    if (!space) untestable("the probe cleared %s, which the virtual GPU needs", variable);
    numbers[i] = leading_number(text);
    text = space + 1;
  }
  return text;
}

void identify(void) {
  const char *name = read_numbers("BISECT_ENV_VIRTUAL_GPU", &gpu.pci_id, offsetof(struct gpu, name) / sizeof(uint32_t));
  append(gpu.name, gpu.name + sizeof gpu.name - 1, name);
}

void testify(const char *final, const char *pending) {
  char record[600];
  const char *witness = getenv("BISECT_ENV_WITNESS");
  long log = witness ? SYS(open, witness, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  if (log < 0) return;
  int size = snprintf(record, sizeof record, "U%c%ld%c%s%c%s", 0, SYS(getpid, 0), 0, final, 0, pending) + 1;
  SYS(write, log, record, size);
  SYS(close, log);
}

/* It takes no lock, since another thread or a signal may have interrupted the one that holds it. */
void untestable(const char *format, ...) {
  char reason[512], line[600];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(reason, sizeof reason, format, arguments);
  va_end(arguments);
  SYS(write, 2, line, snprintf(line, sizeof line, "\nbisect-env untestable: %s\n", reason + (*reason == *EXECUTES)));
  testify(reason, "");
  for (;;) SYS(exit_group, 125);
}
