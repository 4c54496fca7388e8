/* Does $PROBE_COMPILER build the file for the target? It is ptxas, nvrtc, hiprtc or glslc, and needs no GPU.
 *
 * A refusal and a crash are one failure: hiprtc answers an unknown target with a different crash from run to run.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "outcome.h"
#include "tools.h"

typedef int (*Function)();

/* NVRTC and hiprtc have the same functions under two prefixes. */
typedef struct {
  void *library;
  const char *prefix, *file, *target_option, *size_function;
} RuntimeCompiler;

static const char *file_or(const char *sample) {
  return *variable("PROBE_FILE") ? variable("PROBE_FILE") : text("%s/%s", variable("PROBE_DIR"), sample);
}

static bool on_real_gpu(void) {
  return *variable("BISECT_ENV_PCI_ID") && strncmp(variable("BISECT_ENV_DEVICE"), "virtual:", strlen("virtual:"));
}

static const char *nvidia_target(void) {
  enum { COMPUTE_MAJOR = 75, COMPUTE_MINOR = 76 };
  if (*variable("PROBE_TARGET")) return variable("PROBE_TARGET");
  void *driver = on_real_gpu() ? dlopen("libcuda.so.1", RTLD_NOW) : NULL;
  if (!driver) return NULL;
  const Function initialise = dlsym(driver, "cuInit"), attribute = dlsym(driver, "cuDeviceGetAttribute");
  int major = 0, minor = 0;
  if (initialise(0) || attribute(&major, COMPUTE_MAJOR, 0) || attribute(&minor, COMPUTE_MINOR, 0)) return NULL;
  return text("sm_%d%d", major, minor);
}

/* $PROBE_KNOWN_TARGETS has PCI_ID=TARGET for each GPU of the catalog. For another real one, hiprtc asks the GPU. */
static const char *amd_target(void) {
  if (*variable("PROBE_TARGET")) return variable("PROBE_TARGET");
  const char *wanted = text("%s=", variable("BISECT_ENV_PCI_ID"));
  for (char **entry = split(variable("PROBE_KNOWN_TARGETS"), " "); *entry; entry++)
    if (!strncmp(*entry, wanted, strlen(wanted))) return *entry + strlen(wanted);
  if (!on_real_gpu())
    finish(UNTESTABLE, "there is no AMD GPU to compile for: give the option target, or set the device");
  return NULL;
}

static const char *target_in_ptx(const char *file) {
  size_t size;
  char target[32];
  for (char **line = split(read_file(file, &size), "\n"); *line; line++)
    if (sscanf(*line, " .target %31[a-z0-9_]", target) == 1) return text("%s", target);
  return NULL;
}

static bool has_content(const char *path) {
  FILE *file = fopen(path, "rb");
  return file && fgetc(file) != EOF;
}

static bool with_ptxas(void) {
  const char *file = file_or("sample.ptx"), *output = temporary("kernel.cubin"), *target = nvidia_target();
  if (!target && *variable("PROBE_FILE")) target = target_in_ptx(file);
  if (target) fact("compiled for", "%s", target);
  const char *command[] = {"ptxas", file, "-o", output, target ? text("-arch=%s", target) : NULL, NULL};
  return run_tool(command, variable("PROBE_OPTIONS"), "ptxas") && has_content(output);
}

static bool with_glslc(void) {
  const char *environment = *variable("PROBE_TARGET") ? variable("PROBE_TARGET") : "vulkan1.3";
  const char *output = temporary("shader.spv");
  return run_glslc(file_or("vulkan/step.comp"), environment, variable("PROBE_OPTIONS"), output) && has_content(output);
}

static Function function(const RuntimeCompiler *compiler, const char *name) {
  const Function found = dlsym(compiler->library, text("%s%s", compiler->prefix, name));
  if (!found) finish(UNTESTABLE, "this release has no %s%s", compiler->prefix, name);
  return found;
}

static void compile_in_this_process(const void *argument) {
  const RuntimeCompiler *compiler = argument;
  char **options = split(text("%s %s", compiler->target_option, variable("PROBE_OPTIONS")), " \t");
  int count = 0;
  while (options[count]) count++;
  void *program = NULL;
  size_t size = 0;
  const char *source = read_file(compiler->file, &size), *slash = strrchr(compiler->file, '/');
  int status = function(compiler, "CreateProgram")(&program, source, slash ? slash + 1 : compiler->file, 0, NULL, NULL);
  if (status) finish(WRONG, "%sCreateProgram gives %d", compiler->prefix, status);

  status = function(compiler, "CompileProgram")(program, count, options);
  if (!function(compiler, "GetProgramLogSize")(program, &size) && size > 1) {
    char *log = zeroed(size + 1, 1);
    function(compiler, "GetProgramLog")(program, log);
    say("%s", log);
  }
  if (status) finish(WRONG, "%sCompileProgram gives %d", compiler->prefix, status);
  if (function(compiler, compiler->size_function)(program, &size) || !size) finish(WRONG, "it made no code");
}

static bool with_nvrtc(void) {
  void *library = open_library((const char *[]){"libnvrtc.so.%d", "libnvrtc.so.%d.2", "libnvrtc.so", NULL});
  if (!library) finish(UNTESTABLE, "the stack has no NVRTC: add the factor nvrtc");
  const char *target = nvidia_target();
  if (target) fact("compiled for", "%s", target);
  const char *option = target ? text("--gpu-architecture=%s", target) : "";
  const RuntimeCompiler compiler = {library, "nvrtc", file_or("sample.cu"), option, "GetPTXSize"};
  return succeeds("NVRTC", compile_in_this_process, &compiler);
}

static bool with_hiprtc(void) {
  const char *target = amd_target();
  /* Before ROCm 6, hiprtc is a part of the runtime. */
  void *library = open_library((const char *[]){"libhiprtc.so.%d", "libamdhip64.so.5", NULL});
  if (!library) finish(UNTESTABLE, "the stack has no hiprtc: add the factor hip");
  if (target) fact("compiled for", "%s", target);
  const char *option = target ? text("--offload-arch=%s", target) : "";
  const RuntimeCompiler compiler = {library, "hiprtc", file_or("sample.cu"), option, "GetCodeSize"};
  return succeeds("hiprtc", compile_in_this_process, &compiler);
}

int main(void) {
  static const struct {
    const char *name;
    bool (*compiles)(void);
  } compilers[] = {{"ptxas", with_ptxas}, {"nvrtc", with_nvrtc}, {"hiprtc", with_hiprtc}, {"glslc", with_glslc}};
  for (size_t i = 0; i < LENGTH(compilers); i++) {
    if (!variable_is("PROBE_COMPILER", compilers[i].name)) continue;
    if (!compilers[i].compiles()) finish(WRONG, "wrong: %s does not compile it", compilers[i].name);
    note("compiled, not executed");
    return PASS;
  }
  finish(UNTESTABLE, "PROBE_COMPILER must be ptxas, nvrtc, hiprtc or glslc, not '%s'", variable("PROBE_COMPILER"));
}
