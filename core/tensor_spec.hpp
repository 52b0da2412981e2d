#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "core/dtype.hpp"

namespace gradgauge {

using Shape = std::vector<std::int64_t>;  // row-major; empty for a scalar

// Throws for a negative extent, or for more than 2^48 elements.
std::size_t element_count(const Shape& shape);

std::string to_string(const Shape& shape);  // [2,3]

struct TensorSpec {
  std::string name;
  Shape shape;
  DType type = DType::f32;

  std::size_t count() const { return element_count(shape); }
  std::size_t bytes() const { return count() * size_of(type); }
  bool operator==(const TensorSpec&) const = default;
};

}  // namespace gradgauge
