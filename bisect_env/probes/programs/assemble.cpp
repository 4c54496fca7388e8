// Writes the kernel $PROBE_DIR/argv[1] to the file argv[2] as binary SPIR-V, for the probes that run through dpctl.
#include "spirv.hpp"

int main(int argc, char **argv) {
  if (argc != 3) probe::end(probe::kError, "usage: assemble KERNEL OUTPUT");
  const auto module = probe::assemble(argv[1]);
  std::ofstream file(argv[2], std::ios::binary);
  file.write(reinterpret_cast<const char *>(module.data()), module.size() * sizeof module[0]);
  return file.flush() ? probe::kPass : probe::kError;
}
