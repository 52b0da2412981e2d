#include "core/tensor_spec.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/error.hpp"

namespace gradgauge {

std::size_t element_count(const Shape& shape) {
  constexpr std::int64_t most = std::int64_t{1} << 48;
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 0) throw bad_input("shape {} has a negative extent", to_string(shape));
    if (extent > 0 && count > most / extent) throw bad_input("shape {} has over 2^48 elements", to_string(shape));
    count *= extent;
  }
  return static_cast<std::size_t>(count);
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ",")); }

}  // namespace gradgauge
