// compute.h for C++, with buffers to and from vectors.
#pragma once

#include <cstring>
#include <vector>

extern "C" {
#include "compute.h"
}

namespace probe {

template <class T> Buffer upload(const std::vector<T> &values) {
  const Buffer buffer = make_buffer(values.size() * sizeof(T));
  std::memcpy(buffer.data, values.data(), buffer.size);
  return buffer;
}

template <class T> void download(std::vector<T> &values, const Buffer &buffer) {
  std::memcpy(values.data(), buffer.data, buffer.size);
}

} // namespace probe
