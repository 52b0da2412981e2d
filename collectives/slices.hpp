#pragma once

#include <algorithm>

#include "kernels/bucket_kernels.hpp"

namespace gradgauge {

// Slice `index` of `values`, which may be empty. There are up to `most` slices, of whole cache lines, and a further
// one is made only for `least_bytes` more.
inline Elements slice_of(Elements values, std::size_t index, std::size_t most, std::size_t least_bytes) {
  const std::size_t slices = std::clamp<std::size_t>(values.bytes() / least_bytes, 1, most);
  const std::size_t per_line = 64 / size_of(values.type);
  const std::size_t length = (values.count + slices * per_line - 1) / (slices * per_line) * per_line;
  const std::size_t first = std::min(values.count, index * length);
  return values.slice(first, std::min(length, values.count - first));
}

}  // namespace gradgauge
